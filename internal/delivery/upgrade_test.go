package delivery

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/store"
	"github.com/pgwake/pgwake/tests/sinktest"
)

func TestACursorOfFormat2(t *testing.T) {
	s, err := store.Open(vfs.NewMem(), "/state", zap.NewNop())
	require.NoError(t, err)
	a, b, w := sinktest.Table(1, "a"), sinktest.Table(2, "b"), s.Writer()
	require.NoError(t, w.AddShape(a))
	require.NoError(t, w.AddShape(b))
	require.NoError(t, w.Commit(false))
	require.NoError(t, store.Save(s, "sink/stdout", new(json.RawMessage(`{"id":"stdout","seq":0,"start":0,
		"selection":"tables=[\"a\"] exclude=[]","audience":7,"seeded":{},"begun":{},"refused":true,
		"error":"event s-1 (insert of public.a, key {\"email\":\"ada@example.com\"})","error_at":"2027-01-02T06:00:00Z"}`)), true))
	d, err := New(s, Config{Log: zap.NewNop()})
	require.NoError(t, err)
	stored := d.Status(nil)[0]
	require.Equal(t, "stopped", stored.State)
	require.NotContains(t, stored.Error, "ada@")

	target, err := sinktest.Target("stdout#tables=a,b")
	require.NoError(t, err)
	require.NoError(t, d.ListTables([]*event.Shape{a, b}))
	require.NoError(t, d.Start([]sinks.Target{target}, sinktest.Env(), true))
	defer d.Stop()
	require.NoError(t, d.Drain(context.Background(), "", 0))
	require.Empty(t, d.Seeds(a))
	seed := d.Seeds(b)[0]
	require.True(t, seed.Rows)
	require.False(t, seed.Truncate)
}

func TestARepairThatAnEarlierFormatLeftUnfinishedIsSeeded(t *testing.T) {
	simulate(t, func(r *rig) {
		r.ok(store.Save(r.store, "sink/sink", new(json.RawMessage(`{"id":"sink","seq":2,"audience":7,"seeded":{},"begun":{"1":true}}`)), true))
		r.restart(&destination{id: "sink"})
		require.True(r, r.seed(r.a).Truncate)
		require.Empty(r, r.Seeds(r.b))
	})
}
