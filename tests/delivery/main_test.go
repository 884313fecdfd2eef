// Package delivery_test checks, through the binary, what each sink gets: when
// sinks come, go and fail, and when only some tables, columns or rows are chosen.
package delivery_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/status"
	"github.com/pgwake/pgwake/tests/pgtest"
	"github.com/pgwake/pgwake/tests/rig"
	"github.com/pgwake/pgwake/tests/sinktest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const twoTables = `create table a (id int primary key, note text); insert into a values (1, 'x'), (2, 'y');
	create table b (id int primary key, note text); insert into b values (1, 'z');`

// inMode is for what lies beyond the log, where the mode makes no difference.
func inMode(t *testing.T, mode event.Mode) *rig.Rig {
	t.Parallel()
	return rig.New(t, pgtest.New(t).Database(t), mode)
}

// secondFile returns a strict reader of a further file sink, and that sink's flag.
func secondFile(r *rig.Rig, options string) (*rig.Rig, string) {
	reader := rig.New(r.T, r.DB, r.Mode)
	return reader, "--sink=second=file:" + reader.File() + options
}

func parse[T string | []byte](t *testing.T, lines []T) (events rig.Events) {
	t.Helper()
	for _, line := range lines {
		var e event.Event
		require.NoError(t, json.Unmarshal([]byte(line), &e), string(line))
		events = append(events, e)
	}
	return events
}

func printed(t *testing.T, stdout string) rig.Events {
	return parse(t, slices.Collect(strings.Lines(stdout)))
}

func posted(t *testing.T, hook *sinktest.Webhook) rig.Events {
	lines, err := hook.Read()
	require.NoError(t, err)
	return parse(t, lines)
}

func fileText(t *testing.T, path ...string) string {
	text, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(text)
}

// sinkStatus returns the zero Sink for one that the stream does not know.
func sinkStatus(r *rig.Rig, id string) status.Sink {
	for _, sink := range r.Status().Sinks {
		if sink.ID == id {
			return sink
		}
	}
	return status.Sink{}
}

// fails runs a command that must exit 1, and say all of complaints.
func fails(r *rig.Rig, args []string, complaints ...string) {
	r.T.Helper()
	result := r.Pgwake(args...)
	require.Equal(r.T, 1, result.Status, result.Stderr)
	for _, complaint := range complaints {
		require.Contains(r.T, result.Stderr, complaint)
	}
}
