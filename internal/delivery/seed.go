package delivery

import (
	"cmp"
	"slices"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/store"
)

// Seed is one sink's need of one table's rows.
type Seed struct {
	Audience store.Audience
	// Rows is false if the sink is only to be told of the table's schema, and
	// Truncate says that it may hold rows already.
	Rows, Truncate bool

	pump  *pump
	table uint32
}

// Seeds returns what the open sinks need of a table.
func (h *Hub) Seeds(shape *event.Shape) (seeds []Seed) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, p := range h.pumps {
		begun := p.Begun[shape.Table]
		if p.awaitsSeeds() && (begun || p.owed(shape.Table)) && p.wants(shape) {
			rows := begun || p.Entered[shape.Table] || !p.Bare
			used := begun || p.Used || p.roster.holder(shape) != nil
			seeds = append(seeds, Seed{Audience: p.Audience, Rows: rows, Truncate: rows && used, pump: p, table: shape.Table})
		}
	}
	return seeds
}

func (p *pump) awaitsSeeds() bool { return p.ready && p.TrustedTo == nil }

// Begin must be called before the seed's first record is committed. Should it
// be cut short, the next clears what it sent.
func (s Seed) Begin() error {
	return s.pump.update(true, func() { s.pump.Begun[s.table] = s.Rows })
}

// Done says that the seed ends at seq. Nothing may be committed in between.
func (s Seed) Done(seq uint64) error {
	return s.pump.update(true, func() {
		if p := s.pump; p.Audience == s.Audience {
			if delete(p.Begun, s.table); p.owed(s.table) {
				p.Seeded[s.table] = seq
			}
		}
	})
}

// Mend returns a Seed for a started sink whose copy of a table is wrong.
func (h *Hub) Mend(id string, table uint32) Seed {
	h.mu.Lock()
	defer h.mu.Unlock()
	p := h.pumps[slices.IndexFunc(h.pumps, func(p *pump) bool { return p.ID == id })]
	return Seed{Audience: p.Audience, Rows: true, Truncate: true, pump: p, table: table}
}

// Notice is one sink's need to hear of tables that were dropped or renamed while it got no events of theirs.
type Notice struct {
	Audience store.Audience
	// Tables are as the sink last knew them.
	Tables []*event.Shape

	pump *pump
}

// Notices returns what the open sinks need to hear. It must be logged before any
// seed. gone reports whether a table that a sink holds has left its name empty.
func (h *Hub) Notices(gone func(*event.Shape) bool) (notices []Notice) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, p := range h.pumps {
		notice := Notice{Audience: p.Audience, pump: p}
		for _, l := range p.roster.listings {
			if p.awaitsSeeds() && l.Until == 0 && p.owed(l.shape.Table) && p.wants(l.shape) && gone(l.shape) {
				notice.Tables = append(notice.Tables, l.shape)
			}
		}
		if len(notice.Tables) > 0 {
			slices.SortFunc(notice.Tables, func(a, b *event.Shape) int { return cmp.Compare(a.ID, b.ID) })
			notices = append(notices, notice)
		}
	}
	return notices
}

// Done says that the notice ends at seq.
func (n Notice) Done(seq uint64) error {
	return n.pump.update(true, func() {
		for _, shape := range n.Tables {
			if n.pump.Audience == n.Audience {
				n.pump.roster.free(shape, seq)
			}
		}
	})
}
