package delivery

import (
	"maps"
	"slices"
	"time"

	"github.com/pgwake/pgwake/status"
)

// Status describes every sink. tables are the IDs of the live tables.
func (h *Hub) Status(tables []uint32) []status.Sink {
	h.mu.Lock()
	defer h.mu.Unlock()
	places, busy := h.known(), map[string]time.Time{}
	head, _ := h.store.Head()
	for _, p := range h.pumps {
		if places[p.ID] = p.place; p.read < head.Seq {
			busy[p.ID] = p.moved
		}
	}
	list := []status.Sink{}
	for _, id := range slices.Sorted(maps.Keys(places)) {
		p := places[id]
		sink := status.Sink{ID: id, State: "active", Seq: p.Seq, BusySince: busy[id], Error: p.Error, ErrorAt: p.ErrorAt}
		switch {
		case p.Absent:
			sink.State = "absent"
		case p.Refused:
			sink.State = "stopped"
		case p.Error != "":
			sink.State = "retrying"
		case p.Selection == "" && slices.ContainsFunc(tables, p.owed):
			sink.State = "seeding"
		}
		// A damaged log shows in the sink's own error.
		sink.LagEvents, _ = h.store.Count(p.Seq, head.Seq)
		if sink.LagEvents > 0 {
			sink.BehindSince, _ = h.store.LoggedAt(p.Seq)
		}
		list = append(list, sink)
	}
	return list
}
