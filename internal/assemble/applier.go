package assemble

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/changelog"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
	track "github.com/pgwake/pgwake/internal/tables"
	"github.com/pgwake/pgwake/modes"
)

// Stream is what an Applier needs of the stream around it.
type Stream interface {
	// Surveyed reports whether the catalog was read at or after the present cut,
	// and Survey reads it.
	Surveyed() bool
	Survey() error
	// Full reports whether enough has gathered to commit, beside pending bytes.
	Full(pending int, open bool) bool
	// Commit returns once that is durable. Checkpoint may return sooner.
	Commit(open bool) error
	Checkpoint(open bool) error
	// Helper returns a spare connection to the source.
	Helper() (context.Context, *pgx.Conn, error)
	// Encoding is the source's server_encoding.
	Encoding() string
}

// Applier is the modes.Receiver of a stream.
type Applier struct {
	stream   Stream
	tables   *track.Set
	position *modes.Position
	// transcoder is nil unless the feed's text needs converting.
	transcoder *pg.Transcoder

	bindings map[uint32]*binding
	last     *binding
	open     bool

	backlog  backlog
	waiting  waiting
	emptied  map[*track.Table]map[uint32]bool
	row      row
	old, new changelog.Version
	// These are reused for each row.
	oldValues, newValues, projected, image [][]byte
}

// New returns an Applier for the feed at position.
func New(stream Stream, tables *track.Set, position *modes.Position) *Applier {
	return &Applier{stream: stream, tables: tables, position: position, transcoder: pg.NewTranscoder(stream.Encoding(), stream.Helper),
		bindings: map[uint32]*binding{}, emptied: map[*track.Table]map[uint32]bool{}}
}

// wants reports whether a transaction's changes to a table are still to be logged.
func (a *Applier) wants(t *track.Table, origin event.Origin) bool {
	// A table joins at a poll, which may be ahead of the feed.
	return t != nil && t.Joined && (t.Seen.Compare(a.position.Snapshot) <= 0 || !t.Seen.Sees(origin.TxID))
}

// fold gives up on the feed for a table. The horizon is its last poll, as the
// feed may have been wrong for longer than is known.
func (a *Applier) fold(t *track.Table, why string) error {
	a.waiting.drop(t)
	delete(a.emptied, t)
	return a.tables.Fold(t, t.Seen, why)
}

// Invalidate folds the leaf's table.
func (a *Applier) Invalidate(leaf uint32, origin event.Origin, why string) error {
	if t := a.tables.ByLeaf(leaf); a.wants(t, origin) {
		return a.fold(t, why)
	}
	return nil
}

// Leaf finds a leaf of a live table by name.
func (a *Applier) Leaf(schema, name string) (*catalog.Leaf, error) {
	if err := a.resurvey(); err != nil {
		return nil, err
	}
	if b := a.last; b != nil && b.current(a.tables) && b.leaf.Name == name && b.leaf.Schema == schema {
		return b.leaf, nil
	}
	for _, t := range a.tables.Live {
		if i := slices.IndexFunc(t.Source.Leaves, func(l catalog.Leaf) bool { return l.Name == name && l.Schema == schema }); i >= 0 {
			return &t.Source.Leaves[i], nil
		}
	}
	return nil, nil
}

// Change logs one row's change.
func (a *Applier) Change(c *modes.Change) error {
	b, err := a.bind(c.Relation)
	if err != nil || !a.wants(b.table, c.Origin) {
		return err
	}
	t := b.table
	if len(a.emptied) > 0 && a.emptied[t] != nil {
		return a.fold(t, someEmptied)
	}
	if a.transcoder != nil {
		if ok, err := a.transcode(c, b); err != nil {
			return err
		} else if !ok {
			return a.fold(t, "a change had a character that has no UTF-8 form")
		}
	}
	r := &a.row
	*r = row{binding: b, op: c.Op, origin: c.Origin, oldWhole: c.OldWhole, keepOld: true, keepNew: true}
	if !b.widen(r, c, &a.oldValues, &a.newValues) {
		return a.fold(t, "a change did not fit the table's columns")
	}
	if r.old != nil && !t.View.Fits(r.old) || r.new != nil && !t.View.Fits(r.new) {
		return a.fold(t, "a change was written under an enum or composite type that was altered again before it was read")
	}
	if len(c.Unchanged) > 0 {
		if filled, err := a.fillUnchanged(r, c); err != nil || !t.Joined {
			return err
		} else if !filled {
			return a.fold(t, "a large value was left out of a change, and is not in the store")
		}
	}
	if b.derivation != nil || len(a.backlog.rows) > 0 {
		a.backlog.add(r)
		return nil
	}
	return a.apply(r)
}

const someEmptied = "some of its partitions were truncated"

// Truncate logs a truncate once all of a table's leaves have had one.
func (a *Applier) Truncate(leaf uint32, origin event.Origin) error {
	if err := a.Flush(); err != nil {
		return err
	}
	t := a.tables.ByLeaf(leaf)
	if !a.wants(t, origin) {
		return nil
	}
	if a.waiting.has(t) {
		return a.fold(t, unchained)
	}
	if a.emptied[t] == nil {
		a.emptied[t] = map[uint32]bool{}
	}
	if a.emptied[t][leaf] = true; len(a.emptied[t]) < len(t.Source.Leaves) {
		return nil
	}
	delete(a.emptied, t)
	return t.Rows.Truncate(origin)
}

// Progress commits if enough has gathered.
func (a *Applier) Progress(open bool) error {
	if a.open = open; !a.stream.Full(a.backlog.bytes, open) {
		return nil
	}
	return a.commitBy(a.stream.Checkpoint)
}

// Commit makes all that was passed on durable.
func (a *Applier) Commit() error { return a.commitBy(a.stream.Commit) }

func (a *Applier) commitBy(commit func(open bool) error) error {
	if err := a.Flush(); err != nil {
		return err
	}
	a.noteUnsettled()
	return commit(a.open)
}

func (a *Applier) noteUnsettled() {
	for _, t := range a.tables.Live {
		if unsettled := a.waiting.has(t) || a.emptied[t] != nil; unsettled != t.Unsettled {
			t.Unsettled = unsettled
			t.Touch()
		}
	}
}

// Settle ends a read: the tables whose changes are still waiting are folded.
func (a *Applier) Settle() error {
	a.open = false
	err := a.Flush()
	for _, t := range a.tables.Live {
		switch {
		case err != nil:
			return err
		case a.waiting.has(t):
			err = a.fold(t, unchained)
		case a.emptied[t] != nil:
			err = a.fold(t, someEmptied)
		}
	}
	a.noteUnsettled()
	return err
}

// resurvey first applies the backlog, whose rows are laid out for the tables as they were.
func (a *Applier) resurvey() error {
	if !a.stream.Surveyed() {
		if err := a.Flush(); err != nil {
			return err
		}
		return a.stream.Survey()
	}
	return nil
}
