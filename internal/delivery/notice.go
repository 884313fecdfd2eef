package delivery

import (
	"cmp"
	"slices"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/store"
)

// Notice is one sink's need to hear of tables that were dropped or renamed while it got no events of theirs.
type Notice struct {
	Audience store.Audience
	// Tables are as the sink last knew them.
	Tables []*event.Shape

	dispatcher *Dispatcher
}

// Notices returns what the open sinks need to hear. It must be logged before any seed. gone
// reports whether a table's name is now unused, and must not call the Dispatcher.
func (d *Dispatcher) Notices(gone func(*event.Shape) bool) (notices []Notice) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, w := range d.workers {
		var tables []*event.Shape
		for _, l := range w.roster.listings {
			if w.takesSeeds() && l.Until == 0 && w.pending(l.shape.Table) && w.wants(l.shape) && gone(l.shape) {
				tables = append(tables, l.shape)
			}
		}
		if len(tables) > 0 {
			slices.SortFunc(tables, func(a, b *event.Shape) int { return cmp.Compare(a.ID, b.ID) })
			notices = append(notices, Notice{w.Audience, tables, d})
		}
	}
	return notices
}

// Done says that the notice ends at seq.
func (n Notice) Done(seq uint64) error {
	return n.dispatcher.updateSeeding(n.Audience, func(c *cursor) {
		for _, shape := range n.Tables {
			c.roster.free(shape, seq)
		}
	})
}
