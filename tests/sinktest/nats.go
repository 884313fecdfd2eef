package sinktest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
)

// timeout bounds every wait. It is long because test machines are busy.
const timeout = 90 * time.Second

// natsScript runs the server until the pipe on descriptor 3 is closed, which
// happens however this process ends, and then removes the folder $1. The shell
// closes its own stderr, so that the log ends if the server fails to start.
const natsScript = `
PATH=$PATH:/usr/sbin
folder=$1; shift
nats-server --addr 127.0.0.1 --port -1 --jetstream --store_dir "$folder" "$@" &
exec 2>&-
trap '' INT
read -r _ <&3
kill -KILL $!; wait
rm -rf "$folder"`

// NATS is a nats-server with JetStream and no streams.
type NATS struct {
	// Addr is the server's host and port.
	Addr  string
	shell *exec.Cmd
	pipe  io.Closer
}

// LaunchNATS starts a server with these further arguments. The caller closes it.
func LaunchNATS(args ...string) (*NATS, error) {
	folder, err := os.MkdirTemp("", "sinktest-")
	if err != nil {
		return nil, err
	}
	shellEnd, pipe, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer shellEnd.Close()
	shell := exec.Command("/bin/sh", append([]string{"-c", natsScript, "sinktest", folder}, args...)...)
	shell.ExtraFiles = []*os.File{shellEnd}
	n := &NATS{shell: shell, pipe: pipe}
	log, err := n.shell.StderrPipe()
	if err == nil {
		err = n.shell.Start()
	}
	if err != nil {
		return nil, errors.Join(err, pipe.Close(), os.Remove(folder))
	}
	var last string
	for lines := bufio.NewScanner(log); lines.Scan(); {
		last = lines.Text()
		if _, addr, ok := strings.Cut(last, "Listening for client connections on "); ok {
			n.Addr = addr
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return n, nil
		}
	}
	n.Close()
	return nil, fmt.Errorf("nats-server, which `make tools` installs, did not start: %s", last)
}

// NewNATS starts a server for one test.
func NewNATS(t testing.TB, args ...string) *NATS {
	t.Helper()
	server, err := LaunchNATS(args...)
	require.NoError(t, err)
	t.Cleanup(server.Close)
	return server
}

// Close kills the server and removes its files.
func (n *NATS) Close() {
	_ = n.pipe.Close()
	_ = n.shell.Wait()
}

// URL returns the sink for a subject or a template.
func (n *NATS) URL(subject string) string { return "nats://" + n.Addr + "/" + subject }

// Manage calls use with a connection of its own.
func (n *NATS) Manage(use func(context.Context, jetstream.JetStream) error) error {
	conn, err := nats.Connect(n.Addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	jet, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return use(ctx, jet)
}

// Read returns the messages of a stream, in order. A stream that a sink made
// for cdc.{table} is called cdc.
func (n *NATS) Read(stream string) (messages []jetstream.Msg, _ error) {
	err := n.Manage(func(ctx context.Context, jet jetstream.JetStream) error {
		consumer, err := jet.CreateConsumer(ctx, stream, jetstream.ConsumerConfig{AckPolicy: jetstream.AckNonePolicy})
		if err != nil {
			return err
		}
		for total := int(consumer.CachedInfo().NumPending); len(messages) < total; {
			batch, err := consumer.Fetch(min(total-len(messages), 1000))
			if err != nil {
				return err
			}
			for message := range batch.Messages() {
				messages = append(messages, message)
			}
			if err := errors.Join(batch.Error(), ctx.Err()); err != nil {
				return err
			}
		}
		return nil
	})
	return messages, err
}
