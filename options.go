package pgwake

import (
	"time"

	"go.uber.org/zap"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks"
)

// Auto is the mode setting that lets the stream choose.
const Auto event.Mode = "auto"

// Schedule gives the times at which something is due.
type Schedule interface {
	// Next returns the first time after t.
	Next(t time.Time) time.Time
}

// Options configure a Stream.
type Options struct {
	// Source is a libpq URL or keyword string.
	Source   string
	StateDir string
	// Name may be empty, for the stream's stored name or "default".
	Name string
	// Mode is empty to leave the stream's pin as it is.
	Mode event.Mode
	// Selection is nil to keep the stored one, as every command but sync and run does.
	Selection *catalog.Selection
	// MaskKey keys the hash of masked columns.
	MaskKey    string
	Sinks      []sinks.Target
	NoSnapshot bool
	// Reconcile says when to compare every table in full. Nil is never.
	Reconcile Schedule
	Interval  time.Duration

	// FailOnGap stops the stream at a gap, where it would heal.
	FailOnGap       bool
	AcceptNewSource bool
	// AcceptWider lets Selection send what the stream's last one withheld.
	AcceptWider bool
	// Reset lets a new state folder take over this name's slot or queue.
	Reset bool

	// Plugin is the output plugin; empty picks one.
	Plugin         string
	TemporarySlot  bool
	ReconnectEvery time.Duration

	// MaxWAL, MaxQueue and MaxLog are ceilings in bytes. Zero keeps the stored
	// one, or else the default.
	MaxWAL, MaxQueue, MaxLog int64
	// Retain is how long delivered events stay in the log. Nil keeps the stored
	// one, or else the default.
	Retain *time.Duration
	// RetryFor is how long a sync keeps trying a failing sink.
	RetryFor time.Duration

	Log *zap.Logger
}

// The defaults for the ceilings and the log's retention.
const (
	DefaultMaxWAL   = 4 << 30
	DefaultMaxQueue = 1 << 30
	DefaultMaxLog   = 4 << 30
	DefaultRetain   = 24 * time.Hour
)

// Summary says what one sync did.
type Summary struct {
	Mode                                          event.Mode
	Copied, Inserted, Updated, Deleted, Truncated uint64
	Took                                          time.Duration
}

// ReplayRequest selects retained events.
type ReplayRequest struct {
	// From is the first seq to send. If it is zero, Since is the earliest time.
	From  uint64
	Since time.Time
}
