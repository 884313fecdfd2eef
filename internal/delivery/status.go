package delivery

import (
	"maps"
	"slices"
	"time"

	"github.com/pgwake/pgwake/status"
)

// Status describes every sink. tables are the IDs of the live tables.
func (d *Dispatcher) Status(tables []uint32) []status.Sink {
	d.mu.Lock()
	defer d.mu.Unlock()
	cursors, busy := maps.Clone(d.cursors), map[string]time.Time{}
	head, _ := d.store.Head()
	for _, w := range d.workers {
		cursors[w.ID] = w.cursor // a new sink is shown before it has opened
		if w.handed < head.Seq {
			busy[w.ID] = w.progressAt
		}
	}
	list := []status.Sink{}
	for _, id := range slices.Sorted(maps.Keys(cursors)) {
		c := cursors[id]
		sink := status.Sink{ID: id, State: "active", Seq: c.Seq, BusySince: busy[id], Error: c.Error, ErrorAt: c.ErrorAt}
		switch {
		case c.Absent:
			sink.State = "absent"
		case c.Refused:
			sink.State = "stopped"
		case c.Error != "":
			sink.State = "retrying"
		case c.Selection == "" && slices.ContainsFunc(tables, c.pending):
			sink.State = "seeding"
		}
		// A damaged log shows in the sink's own error.
		sink.LagEvents, _ = d.store.Count(c.Seq, head.Seq)
		if sink.LagEvents > 0 {
			sink.BehindSince, _ = d.store.LoggedAt(c.Seq)
		}
		list = append(list, sink)
	}
	return list
}
