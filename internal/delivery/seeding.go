package delivery

import (
	"maps"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/store"
)

// seeding is which tables a sink has been seeded with, and so which records it gets.
// The maps are by table ID.
type seeding struct {
	// Audience marks the records that are logged for this sink alone.
	Audience store.Audience `json:"audience"`
	// The tables up to LastTable, and those in Required, are seeded before their changes are sent.
	LastTable uint32          `json:"last_table,omitempty"`
	Required  map[uint32]bool `json:"entered"`
	// Seeded has the seq at which each finished seed ended.
	Seeded map[uint32]uint64 `json:"seeded"`
	// Attempts has each table's latest attempt, until the sink has acknowledged its end.
	Attempts map[uint32]*attempt `json:"attempts"`
	// Dirty has the tables whose next seed must truncate, and AllDirty stands for every table.
	Dirty    map[uint32]bool `json:"begun"`
	AllDirty bool            `json:"used,omitempty"`
	// Blank says that the sink had nothing of the stream when its cursor was reset.
	Blank bool `json:"blank,omitempty"`
	// SchemaOnly says that the tables up to LastTable are seeded without their rows.
	SchemaOnly bool `json:"bare,omitempty"`
}

// attempt is one try at a seed.
type attempt struct {
	// After is where the log ended when it began.
	After uint64 `json:"after"`
	// Atomic says that the sink gets it in one transaction.
	Atomic    bool `json:"atomic,omitempty"`
	Cancelled bool `json:"cancelled,omitempty"`
}

func newSeeding() seeding {
	return seeding{Required: map[uint32]bool{}, Seeded: map[uint32]uint64{}, Attempts: map[uint32]*attempt{}, Dirty: map[uint32]bool{}}
}

// upgrade completes what an earlier format stored.
func (s *seeding) upgrade() {
	if s.Attempts != nil {
		return
	}
	s.Attempts = map[uint32]*attempt{}
	if s.Required == nil {
		s.Required = map[uint32]bool{}
	}
	for table, dirty := range s.Dirty {
		if dirty {
			s.require(table, true) // a repair that was cut short is marked in no other way
		}
	}
}

func (s *seeding) required(table uint32) bool { return table <= s.LastTable || s.Required[table] }

// pending reports whether a table's seed is still to be begun or finished.
func (s *seeding) pending(table uint32) bool {
	_, seeded := s.Seeded[table]
	return s.required(table) && !seeded
}

// require has a table seeded from the beginning. dirty says that the sink may have rows of it.
func (s *seeding) require(table uint32, dirty bool) {
	if a := s.Attempts[table]; a != nil {
		a.Cancelled = true
		dirty = true
	}
	delete(s.Seeded, table)
	s.Required[table] = true
	if dirty {
		s.Dirty[table] = true
	}
}

// underway reports whether a table has an unfinished attempt.
func (s *seeding) underway(table uint32) bool {
	a := s.Attempts[table]
	return a != nil && !a.Cancelled && s.pending(table)
}

// noTable is the ID of none.
const noTable = 0

// cancelAllBut cancels the unfinished attempts of all tables but one, and reports whether there were any.
func (s *seeding) cancelAllBut(spared uint32) (cancelled bool) {
	for table := range s.Attempts {
		if table == spared || !s.underway(table) {
			continue
		}
		cancelled = true
		if s.SchemaOnly && !s.Required[table] {
			delete(s.Attempts, table) // it has no rows, and nor must the next
		} else {
			s.require(table, true)
		}
	}
	return cancelled
}

// covers reports whether a table's latest seed began after a seq.
func (s *seeding) covers(table uint32, seq uint64) bool {
	if a := s.Attempts[table]; a != nil {
		return seq <= a.After
	}
	return seq < s.Seeded[table]
}

// follows reports whether the sink gets a table's public record at a seq.
func (s *seeding) follows(table uint32, seq uint64) bool {
	end, seeded := s.Seeded[table]
	return !s.required(table) || seeded && seq > end
}

// accepts reports whether the sink gets a record of a table that it wants.
func (s *seeding) accepts(r *event.Record, audience store.Audience) bool {
	if audience == store.Everyone {
		return s.follows(r.Shape.Table, r.Seq)
	}
	// A Notice is part of no attempt, and often follows one that was cancelled.
	notice := r.Op == event.Schema && r.Detail != nil && r.Detail.Dropped
	a := s.Attempts[r.Shape.Table]
	return notice || a == nil || r.Seq > a.After && !a.Cancelled
}

// pruneAttempts forgets the attempts that the sink has acknowledged to their end.
func (s *seeding) pruneAttempts(acknowledged uint64) {
	maps.DeleteFunc(s.Attempts, func(table uint32, _ *attempt) bool {
		end, seeded := s.Seeded[table]
		return seeded && end <= acknowledged
	})
}
