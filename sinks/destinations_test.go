package sinks_test

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/pgwake/pgwake/tests/pgtest"
	"github.com/pgwake/pgwake/tests/sinktest"
)

// destination is where a sink under test delivers.
type destination struct {
	// spec ends where more options may follow.
	spec        string
	stdout      io.Writer
	exactlyOnce bool
	// disrupt makes a delivery fail soon, at the most awkward moment it can.
	disrupt func() (mend func())
	// lanes returns the messages in each ordered part of the destination. A
	// destination that keeps rows has tables instead.
	lanes  func() [][][]byte
	tables func() sinktest.Rows
}

var destinations = map[string]func(t *testing.T) destination{
	"stdout": startStdout, "file": startFile, "postgres": startPostgres,
	"webhook": startWebhook, "kafka": startKafka, "nats": startNATS,
}

type breakableWriter struct {
	bytes.Buffer
	broken bool
}

func (w *breakableWriter) Write(lines []byte) (int, error) {
	if w.broken {
		return 0, errors.New("broken")
	}
	return w.Buffer.Write(lines)
}

func startStdout(*testing.T) destination {
	out := &breakableWriter{}
	return destination{
		spec: "stdout#", stdout: out,
		disrupt: func() func() {
			out.broken = true
			return func() { out.broken = false }
		},
		lanes: func() [][][]byte { return [][][]byte{sinktest.Lines(out.Bytes())} },
	}
}

func startFile(t *testing.T) destination {
	folder := filepath.Join(t.TempDir(), "events")
	return destination{
		spec: "file:" + folder + "/e.jsonl#rotate=20KB&", exactlyOnce: true,
		disrupt: func() func() {
			require.NoError(t, errors.Join(os.Rename(folder, folder+".away"), os.WriteFile(folder, nil, 0o600)))
			return func() { require.NoError(t, errors.Join(os.Remove(folder), os.Rename(folder+".away", folder))) }
		},
		lanes: func() [][][]byte {
			paths, err := filepath.Glob(folder + "/e*")
			require.NoError(t, err)
			var lines [][]byte
			for _, path := range paths {
				lines = append(lines, sinktest.ReadLines(t, path)...)
			}
			return [][][]byte{lines}
		},
	}
}

func startPostgres(t *testing.T) destination {
	db := pgtest.New(t).Database(t)
	direct, err := url.Parse(db.URL)
	require.NoError(t, err)
	proxy := pgtest.NewProxy(t, direct.Host)
	return destination{
		spec: db.Via(proxy.Addr()) + "#", exactlyOnce: true,
		disrupt: func() func() {
			proxy.CutAfter("commit")
			return func() {}
		},
		tables: func() sinktest.Rows {
			rows := sinktest.Rows{}
			for _, table := range []string{"a", "b"} {
				for _, row := range db.Strings("SELECT id || ' ' || note FROM " + table) {
					text, note, _ := strings.Cut(row, " ")
					id, err := strconv.Atoi(text)
					require.NoError(t, err)
					rows[sinktest.RowID{Table: table, ID: id}] = note
				}
			}
			return rows
		},
	}
}

func startWebhook(t *testing.T) destination {
	hook := sinktest.NewWebhook(t)
	return destination{
		spec: hook.URL + "#batch=7&",
		disrupt: func() func() {
			statuses := []int{http.StatusOK, http.StatusInternalServerError}
			hook.SetAnswer(func(sinktest.Request, http.Header) (status int) {
				status, statuses = statuses[0], statuses[1:]
				return status
			})
			return func() { hook.SetAnswer(nil) }
		},
		lanes: func() [][][]byte {
			events, err := hook.Read()
			require.NoError(t, err)
			return [][][]byte{events}
		},
	}
}

func startKafka(t *testing.T) destination {
	broker := sinktest.NewKafka(t)
	return destination{
		spec: broker.URL("t#"),
		disrupt: func() func() {
			// The other partitions take their share of the same batch.
			return broker.Fault(kfake.Fault{
				Keys: []kmsg.Key{kmsg.Produce}, Topic: "t", Partitions: []int32{1}, Err: kerr.UnknownServerError,
			}).Remove
		},
		lanes: func() [][][]byte {
			records, err := broker.Read("t")
			require.NoError(t, err)
			partitions := map[int][][]byte{}
			for _, record := range records {
				partitions[record.Partition] = append(partitions[record.Partition], []byte(*record.Value))
			}
			return slices.Collect(maps.Values(partitions))
		},
	}
}

func startNATS(t *testing.T) destination {
	server := sinktest.NewNATS(t)
	proxy := pgtest.NewProxy(t, server.Addr)
	return destination{
		spec: "nats://" + proxy.Addr() + "/cdc.{table}#",
		disrupt: func() func() {
			proxy.CutAfter("Nats-Msg-Id")
			return func() {}
		},
		lanes: func() [][][]byte {
			messages, err := server.Read("cdc")
			require.NoError(t, err)
			var values [][]byte
			for _, message := range messages {
				values = append(values, message.Data())
			}
			return [][][]byte{values}
		},
	}
}
