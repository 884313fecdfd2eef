package control

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"go.uber.org/zap"

	"github.com/pgwake/pgwake"
	"github.com/pgwake/pgwake/status"
)

// Another command may hold the folder for a moment without serving the socket.
const (
	patience   = 3 * time.Second
	retryPause = 25 * time.Millisecond
)

// Owner is a stream that this process holds, and whose socket it serves.
type Owner struct {
	Stream   *pgwake.Stream
	interval time.Duration
	// running says that the process syncs or runs the stream, and is not merely
	// carrying out one command.
	running  bool
	schedule pgwake.Schedule

	server *http.Server
	// abort cancels the requests in progress.
	abort  context.CancelFunc
	socket string
}

// Hold opens the stream in order to sync or run it, and serves its socket.
// schedule is nil unless the runs are scheduled.
func Hold(ctx context.Context, options pgwake.Options, schedule pgwake.Schedule) (*Owner, error) {
	stream, err := openUnlessServed(ctx, options)
	if errors.Is(err, errServed) {
		// Open's refusal says which process has the stream.
		stream, err = pgwake.Open(options)
	}
	if err != nil {
		return nil, err
	}
	return serve(&Owner{Stream: stream, running: true, schedule: schedule}, options), nil
}

var errServed = errors.New("another process answers on the stream's socket")

// openUnlessServed opens the stream here, or returns errServed.
func openUnlessServed(ctx context.Context, options pgwake.Options) (*pgwake.Stream, error) {
	dir := options.StateDir
	deadline := time.Now().Add(patience)
	for {
		if name, err := askName(ctx, dir); err == nil {
			if options.Name != "" && options.Name != name {
				return nil, fmt.Errorf("%s holds stream %q, not %q; give each stream its own --state", dir, name, options.Name)
			}
			return nil, errServed
		}
		stream, err := pgwake.Open(options)
		if _, inUse := errors.AsType[*pgwake.InUseError](err); !inUse || time.Now().After(deadline) || ctx.Err() != nil {
			return stream, err
		}
		time.Sleep(retryPause)
	}
}

func askName(ctx context.Context, dir string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return decode[string](func(out io.Writer) error { return streamName.send(ctx, dir, struct{}{}, out) })
}

// serve answers on the stream's socket until o is closed.
func serve(o *Owner, options pgwake.Options) *Owner {
	o.interval = options.Interval
	requests, abort := context.WithCancel(context.Background())
	o.abort = abort
	o.socket = filepath.Join(options.StateDir, socketName)
	o.server = &http.Server{
		Handler:           o.routes(),
		ReadHeaderTimeout: patience,
		BaseContext:       func(net.Listener) context.Context { return requests },
	}
	listener, err := listenSocket(options.StateDir)
	if err != nil {
		// Some network file systems have no sockets. Capture needs none.
		options.Log.Warn("other commands cannot reach this stream while it runs", zap.Error(err))
		return o
	}
	go func() { _ = o.server.Serve(listener) }() // it always ends in an error, normally that it was closed
	return o
}

// State returns the stream's state without touching the source.
func (o *Owner) State() status.Stream {
	state := o.Stream.Status()
	state.Running = o.running
	// The stored time may be that of an earlier process's schedule, or not set yet.
	if o.schedule == nil {
		state.NextRun = time.Time{}
	} else if state.NextRun.IsZero() {
		state.NextRun = o.schedule.Next(time.Now())
	}
	return state
}

// Close lets the requests in progress finish, or cancels them once ctx ends,
// and releases the state folder.
func (o *Owner) Close(ctx context.Context) error {
	_ = o.server.Shutdown(ctx) // if ctx has ended, the steps below end the requests
	o.abort()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	var err error
	if o.server.Shutdown(grace) != nil {
		err = o.server.Close()
	}
	// Remove it while the folder is still ours, or it might be the next holder's.
	_ = os.Remove(o.socket)
	return errors.Join(err, o.Stream.Close())
}
