package delivery

import (
	"math/rand/v2"
	"time"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/store"
)

// place is what is stored of a sink.
type place struct {
	ID string `json:"id"`
	// Seq is the last event that the sink holds, or has no need of.
	Seq uint64 `json:"seq"`
	// Start is where the log ended when the sink last started afresh.
	Start uint64 `json:"start"`
	// Selection is the sink's choice of tables.
	Selection string `json:"selection,omitempty"`
	// Layout is how the sink last arranged what it holds.
	Layout string `json:"layout,omitempty"`

	// Audience marks the records that are logged for this sink alone.
	Audience store.Audience `json:"audience"`
	// The tables up to LastTable were there at Start. Each is in Seeded, with
	// the seq of its last seed record, once the sink has been sent its rows.
	LastTable uint32            `json:"last_table,omitempty"`
	Seeded    map[uint32]uint64 `json:"seeded"`
	// Begun holds the tables whose seed must clear what the sink has, as one was cut short.
	Begun map[uint32]bool `json:"begun"`
	// Entered holds the tables that a rename or a change of options brought into the sink's choice.
	// Each is seeded like those up to LastTable.
	Entered map[uint32]bool `json:"entered,omitempty"`
	// Used says that the sink may hold rows, which a seed must clear first.
	Used bool `json:"used,omitempty"`
	// Bare says that it is seeded with schemas only, under --no-snapshot.
	Bare bool `json:"bare,omitempty"`
	// TrustedTo, if set, is the seq at which the sink is to start afresh.
	TrustedTo *uint64 `json:"trusted_to,omitempty"`

	// Listed says that the roster has been filled.
	Listed bool `json:"listed,omitempty"`
	roster *roster

	// Absent says that the latest sync or run left it out.
	Absent  bool `json:"absent,omitempty"`
	Refused bool `json:"refused,omitempty"`
	// Error is not stored as "error", under which earlier formats have text that may quote a row.
	Error   string    `json:"failure,omitempty"`
	ErrorAt time.Time `json:"error_at,omitzero"`
}

func newPlace(id string) *place { return &place{ID: id, roster: newRoster(id)} }

// load completes a place that has been read from the store.
func (p *place) load(s *store.Store) error {
	if p.Error == "" && !p.ErrorAt.IsZero() {
		p.Error = "it failed under an earlier version of pgwake; the next Stream.Sync or Stream.Run gives the cause"
	}
	p.roster = newRoster(p.ID)
	return p.roster.load(s)
}

func (p *place) save(s *store.Store, durable bool) error {
	if err := p.roster.save(s); err != nil {
		return err
	}
	return store.Save(s, "sink/"+p.ID, p, durable)
}

// restart moves the sink to seq, to be seeded with the tables up to lastTable.
func (p *place) restart(seq uint64, lastTable uint32) {
	p.Seq, p.Start, p.LastTable, p.Seeded, p.Begun = seq, seq, lastTable, map[uint32]uint64{}, map[uint32]bool{}
	p.Entered, p.TrustedTo = nil, nil
	p.Audience = store.Audience(rand.Uint64() | 1) // it only has to differ from earlier ones
}

// needsSeed reports whether the sink gets a table's changes only after its rows.
func (p *place) needsSeed(table uint32) bool { return table <= p.LastTable || p.Entered[table] }

// enter has a table seeded that has joined the sink's choice. used says that the sink may have rows of it.
func (p *place) enter(table uint32, used bool) {
	if p.Entered == nil {
		p.Entered = map[uint32]bool{}
	}
	delete(p.Seeded, table)
	p.Entered[table] = true
	if used {
		p.Begun[table] = true
	}
}

func (p *place) owed(table uint32) bool {
	_, seeded := p.Seeded[table]
	return p.needsSeed(table) && !seeded
}

// takes reports whether a record that is for everyone is for this sink.
func (p *place) takes(r *event.Record) bool {
	if !p.needsSeed(r.Shape.Table) {
		return true
	}
	after, seeded := p.Seeded[r.Shape.Table]
	return seeded && r.Seq > after
}
