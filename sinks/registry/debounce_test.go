package registry_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/tests/sinktest"
)

func TestCoalescing(t *testing.T) {
	// Each change sets the note to its seq. A result is op, seq, before and after.
	for ops, want := range map[string]string{
		"insert update update":                   "insert 3 >3",
		"insert update delete":                   "",
		"insert delete insert":                   "insert 3 >3",
		"insert schema update update":            "insert 1 >1, schema 2 >, update 4 1>4",
		"insert schema update delete":            "insert 1 >1, schema 2 >, delete 4 1>",
		"insert schema delete insert":            "insert 1 >1, schema 2 >, update 4 1>4",
		"insert schema delete insert delete":     "insert 1 >1, schema 2 >, delete 5 1>",
		"insert truncate insert update":          "insert 1 >1, truncate 2 >, insert 4 >4",
		"snapshot update":                        "snapshot 2 >2",
		"snapshot update delete":                 "snapshot 2 >2, delete 3 2>",
		"snapshot delete insert delete snapshot": "snapshot 1 >1, delete 4 1>, snapshot 5 >5",
	} {
		h, table := &sinktest.History{}, sinktest.Table(1, "a")
		for i, name := range strings.Fields(ops) {
			var op event.Op
			require.NoError(t, op.UnmarshalText([]byte(name)))
			h.Add(op, table, 7, strconv.Itoa(i+1))
		}
		var got []string
		for _, e := range through(t, "debounce=1h", h) {
			got = append(got, fmt.Sprintf("%s %d %s>%s", e.Op, e.Seq, e.Before.Note, e.After.Note))
		}
		require.Equal(t, want, strings.Join(got, ", "), ops)
	}
}

func TestRowsWithoutAKeyAreNotCoalesced(t *testing.T) {
	h, table := &sinktest.History{}, sinktest.Table(1, "a")
	table.Key = nil
	for _, op := range []event.Op{event.Snapshot, event.Snapshot, event.Insert, event.Delete} {
		h.Add(op, table, 1, "same")
	}
	require.Len(t, through(t, "debounce=1h", h), 4)
}

func TestWindowClosesByTimeOrSize(t *testing.T) {
	sink, err := sinktest.Open(sinktest.NewWebhook(t).URL+"#debounce=1h", sinktest.Env())
	require.NoError(t, err)
	defer sink.Close()
	require.Zero(t, sink.(sinks.Flusher).Due())
	h, table, note := &sinktest.History{}, sinktest.Table(1, "a"), strings.Repeat("x", 1<<20)
	for held := uint64(0); held == 0; {
		require.Less(t, h.End(), uint64(40), "the window outgrew its bound")
		h.Add(event.Snapshot, table, 1, note)
		held, err = sink.Write(t.Context(), h.Batch(h.End()-1, h.End()))
		require.NoError(t, err)
		if held == 0 {
			require.WithinDuration(t, time.Now().Add(time.Hour), sink.(sinks.Flusher).Due(), time.Minute)
		}
	}
	require.Greater(t, h.End(), uint64(20))
	require.Zero(t, sink.(sinks.Flusher).Due())
}
