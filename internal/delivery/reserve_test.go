package delivery

import (
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/store"
)

// A stream may be killed after it adopts a replica, before it has logged anything.
func TestEventsAfterARestartComeAfterAnAdoptedCursor(t *testing.T) {
	disk := vfs.NewMem()
	start := func() (*store.Store, *Dispatcher) {
		s, err := store.Open(disk, "/state", zap.NewNop())
		require.NoError(t, err)
		d, err := New(s, Config{Log: zap.NewNop()})
		require.NoError(t, err)
		return s, d
	}
	s, d := start()
	require.NoError(t, d.Admit(sinks.Target{ID: "replica"}, 100))
	require.NoError(t, s.Close())

	s, _ = start()
	w, shape := s.Writer(), &event.Shape{ID: 1, Table: 1}
	require.NoError(t, w.AddShape(shape))
	w.Log(&event.Record{Op: event.Insert, Mode: event.Xmin, Shape: shape})
	require.NoError(t, w.Commit(false))
	head, _ := s.Head()
	require.EqualValues(t, 101, head.Seq)
}
