package tables

import (
	"slices"
	"time"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/changelog"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/modes"
)

// Table is one captured table.
type Table struct {
	Definition
	Progress
	// Rows writes its events, and View reads them from the source's columns.
	Rows *changelog.Table
	View *View

	// Tick is the last round of polls that it took part in, and Glanced the last
	// in which it was checked for changes along with others.
	Tick, Glanced int
	// Err is why it could not be read, to be tried again at RetryAt.
	Err     error
	RetryAt time.Time
	// RangePages is the size of its Sweep's next range, or zero for the usual.
	RangePages int64
	// AuditAt is when a leaky feed is next checked by a poll.
	AuditAt time.Time
	// Drifts says that rows can enter and leave its filter without being written.
	// It was last compared in full in the round Refiltered, and next is at RefilterAt.
	Drifts     bool
	Refiltered int
	RefilterAt time.Time

	redefined, progressed bool
}

// Definition is stored whenever the table's DDL or selection changes.
type Definition struct {
	ID      uint32         `json:"id"`
	ShapeID uint32         `json:"shape"`
	Source  *catalog.Table `json:"source"`
	Filter  string         `json:"filter,omitempty"`
	// Hidden and HiddenNames are the columns whose values no event depends on.
	Hidden      []int16  `json:"hidden,omitempty"`
	HiddenNames []string `json:"hidden_names,omitempty"`
	// Allowlisted says that columns to come will be hidden too.
	Allowlisted bool `json:"allowlisted,omitempty"`
	// MaskKey is a fingerprint of the key that hashes its masked columns.
	MaskKey    string `json:"mask_key,omitempty"`
	LastColumn int    `json:"last_column"`
}

// Progress is stored with every commit that changes it.
type Progress struct {
	// Announced says that sinks have had its schema event, and Used that they
	// may hold rows from an earlier life of the table.
	Announced bool `json:"announced,omitempty"`
	Used      bool `json:"used,omitempty"`
	// Gone says that it was dropped, or left the selection.
	Gone bool `json:"gone,omitempty"`
	// Copying says that its first copy is not finished, and Silent that the copy is not logged.
	Copying bool `json:"copying,omitempty"`
	Silent  bool `json:"silent,omitempty"`

	// Seen is the snapshot of its last poll.
	Seen modes.Snapshot `json:"seen"`
	// Mark is the feed's mark for it, and Fence the transactions that may have
	// written to it before the feed carried it.
	Mark   modes.Coverage `json:"mark"`
	Fence  []uint64       `json:"fence,omitempty"`
	Joined bool           `json:"joined,omitempty"`
	// Unsettled says that some of the feed's changes are only in memory, so
	// that after a crash the table must be folded.
	Unsettled bool `json:"unsettled,omitempty"`
	// Healing says that a gap stays open until its next poll.
	Healing bool   `json:"healing,omitempty"`
	Owed    Owed   `json:"owed,omitzero"`
	Sweep   *Sweep `json:"sweep,omitempty"`
	// Backfills are the conditions of the backfills that have yet to begin, and
	// FailedBackfills says, by condition, why one was given up.
	Backfills       []string          `json:"backfills,omitempty"`
	FailedBackfills map[string]string `json:"failed_backfills,omitempty"`
	// OldHashes says that the index is from format 1 or 2, and not yet renewed.
	OldHashes bool `json:"old_hashes,omitempty"`
	// Why and Fix explain why the mode does not carry it.
	Why string `json:"why,omitempty"`
	Fix string `json:"fix,omitempty"`
}

// Owed is what the next poll must do besides reading recent rows.
type Owed struct {
	// Full compares every row. Rehash only renews the old rows' hashes.
	Full   bool `json:"full,omitempty"`
	Rehash bool `json:"rehash,omitempty"`
	// Leaves are new partitions.
	Leaves []uint32 `json:"leaves,omitempty"`
	// Check asks for a Sweep, and is the cause of the gap if that finds anything.
	Check string `json:"check,omitempty"`
	// Audit asks for a poll of a joined table, and is the cause of the gap if that
	// finds anything.
	Audit string `json:"audit,omitempty"`
}

// Sweep is a pass over a table's pages, a range at a time: its first copy, a
// comparison, or a backfill.
type Sweep struct {
	// Since is the horizon, and Pages the size of the largest leaf; both are
	// zero until it has begun. Bytes is the size of all leaves.
	Since uint64 `json:"since"`
	Pages int64  `json:"pages"`
	Bytes int64  `json:"bytes"`
	// Next is the first page not done. Pages before Touched may be partly done.
	Next    int64 `json:"next"`
	Touched int64 `json:"touched"`
	// Resend is a backfill's condition.
	Resend string `json:"resend,omitempty"`
	// Cause is as in Owed.Check, and Differs says that a difference was found.
	Cause   string `json:"cause,omitempty"`
	Differs bool   `json:"differs,omitempty"`
	// Renews says that it began while the index had old hashes, and so replaces them all.
	Renews bool `json:"renews,omitempty"`
}

// Shape returns the table's present shape.
func (t *Table) Shape() *event.Shape { return t.Rows.Shape }

// Touch has the table's Progress stored with the next commit.
func (t *Table) Touch() { t.progressed = true }

// KeepOldHashes has the index's old hashes accepted until a Sweep has renewed them.
func (t *Table) KeepOldHashes() {
	t.OldHashes, t.Rows.OldHashes = true, true
	t.Touch()
}

// DropOldHashes ends that.
func (t *Table) DropOldHashes() {
	t.OldHashes, t.Rows.OldHashes = false, false
	t.Touch()
}

// Indebted reports whether the index is known to be behind the table.
func (t *Table) Indebted() bool {
	return t.Healing || t.Owed.Full || t.Owed.Rehash || len(t.Owed.Leaves) > 0
}

// Cleared reports whether a snapshot sees all that the feed may have missed.
func (t *Table) Cleared(snapshot modes.Snapshot) bool {
	return t.Mark.Version != "" && !slices.ContainsFunc(t.Fence, func(xid uint64) bool { return !snapshot.Sees(xid) })
}

// Horizon returns the latest snapshot whose changes are all in the log, given
// the feed's.
func (t *Table) Horizon(feed modes.Snapshot) modes.Snapshot {
	if t.Joined && !t.Mark.Bypassable && feed.Compare(t.Seen) > 0 {
		return feed
	}
	return t.Seen
}

// MarkFrom returns the table's mark given those of leaves, or none unless all have one.
func (t *Table) MarkFrom(marks map[uint32]modes.Coverage) (mark modes.Coverage) {
	for _, leaf := range t.Source.Leaves {
		m, ok := marks[leaf.OID]
		if !ok {
			return modes.Coverage{}
		}
		mark = modes.Coverage{Version: mark.Version + m.Version + ";", Bypassable: mark.Bypassable || m.Bypassable}
	}
	return mark
}

// Subject describes the table to a feed.
func (t *Table) Subject() modes.Table {
	return modes.Table{Table: t.Source, Hidden: t.Hidden, HiddenNames: t.HiddenNames, Allowlisted: t.Allowlisted}
}
