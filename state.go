package pgwake

import (
	"time"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/modes"
	"github.com/pgwake/pgwake/status"
)

// state is the stream's own document, which is part of every commit.
type state struct {
	// ID is empty until the stream has first reached its source.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Format is the store.Format that the stream's documents and indexes were last
	// brought up to. Formats 1 and 2 have none.
	Format int `json:"format"`

	// Address and Database are where the source last was, and Identity which
	// database it is.
	Address  string `json:"address"`
	Database string `json:"database"`
	Identity string `json:"identity"`
	// Started, Recovered, Timeline and Newest, the highest xmax seen, show
	// whether the source's history is still the one that was read.
	Started   string `json:"started"`
	Recovered string `json:"recovered"`
	Timeline  int    `json:"timeline"`
	Newest    uint64 `json:"newest"`

	Mode event.Mode `json:"mode"`
	// Pin is the mode that the user asked for. It is stored before a move
	// begins, so that the next start finishes one that was cut short.
	Pin event.Mode `json:"pin,omitempty"`
	Why string     `json:"why"`
	// Leftover are the modes whose objects may be on the source, unused.
	Leftover      []event.Mode   `json:"leftover,omitempty"`
	Position      modes.Position `json:"position"`
	Plugin        string         `json:"plugin,omitempty"`
	TemporarySlot bool           `json:"temporary_slot,omitempty"`

	// Reselected says that the tables have yet to be chosen by the latest selection.
	// Those that it brings in were there before, unlike tables made later.
	Reselected bool          `json:"reselected,omitempty"`
	Limits     status.Limits `json:"limits"`
	Retain     time.Duration `json:"retain"`

	CurrentAt    time.Time `json:"current_at,omitzero"`
	ReconciledAt time.Time `json:"reconciled_at,omitzero"`
	// RanAt is when the last scheduled run that succeeded began.
	RanAt   time.Time `json:"ran_at,omitzero"`
	NextRun time.Time `json:"next_run,omitzero"`
}
