// Package load writes rows to the replica's tables. It runs no DDL on them.
//
// A table's events are coalesced by key, which leaves three sets: deletes, updates
// and new rows. Each is one statement, and new rows are a COPY. The fast statements
// assume that the replica is in step. Where it is not, a COPY is redone as an
// upsert, and an update adds the missing rows.
package load

import (
	"context"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks/postgres/internal/encode"
	"github.com/pgwake/pgwake/sinks/postgres/internal/pipeline"
	"github.com/pgwake/pgwake/sinks/postgres/internal/relation"
)

const (
	// bulkRows is the size from which a set is worth round trips of its own.
	bulkRows = 200
	// copyPause is how many batches a table goes without COPY after one met a live key.
	copyPause = 16
)

// Target says where a table's rows go.
type Target struct {
	Relation *relation.Relation
	Shape    *event.Shape
	// DeletedAt names the column that marks deleted rows, if they are kept.
	DeletedAt string
	// Append says that the key is yet to be built. It needs OnlySnapshots.
	Append bool
}

// Table holds the changes that wait for one table. Its zero value is ready for use.
type Table struct {
	changes changes
	sql     *statements
	// staged says that earlier changes wait in a staging table.
	staged bool
	// paused counts down from copyPause.
	paused int
}

// Add borrows a row event until the next Apply or Discard.
func (t *Table) Add(record *event.Record) { t.changes.add(record) }

// Pending reports whether any changes wait, here or in a staging table.
func (t *Table) Pending() bool { return t.changes.count > 0 || t.staged }

// Idle reports whether Apply, given more, would have nothing to do.
func (t *Table) Idle(more bool) bool { return t.changes.count == 0 && (more || !t.staged) }

// OnlySnapshots reports whether the waiting events are all snapshot rows.
func (t *Table) OnlySnapshots() bool { return t.changes.snapshots == t.changes.count }

// Loader writes the changes of Tables, in the open transaction of DB.
type Loader struct {
	DB *pipeline.Conn
	// updates holds one statement's rows while others use arrays.
	arrays, updates encode.Arrays
}

// Prepare must precede each Apply. It builds the statements if the target is new.
func (l *Loader) Prepare(ctx context.Context, t *Table, target Target) {
	if t.sql != nil && t.sql.Target == target {
		return
	}
	checkMoney(ctx, l.DB, target.Shape)
	var err error
	t.sql, err = newStatements(target)
	l.DB.Fail(err)
}

// Apply writes the waiting changes. more says that the source transaction goes
// on, and changes that collide on a unique index then stay pending.
func (l *Loader) Apply(ctx context.Context, t *Table, more bool) {
	switch {
	case l.DB.Err() != nil:
	case len(t.sql.Shape.Key) == 0:
		l.applyKeyless(ctx, t)
	case t.sql.Append:
		l.insert(ctx, t, t.changes.rows(change.isLive))
	case t.staged || len(t.sql.Relation.Uniques) > 1:
		l.mergeOrStage(ctx, t, more)
	default:
		l.merge(ctx, t)
	}
	t.changes.reset()
}

// Discard forgets the waiting changes.
func (l *Loader) Discard(t *Table) {
	t.changes.reset()
	l.dropStaging(t)
}

// applyKeyless inserts first, as a row may come and go within a batch. But under
// a unique index of the user's, an updated row must leave before it returns.
func (l *Loader) applyKeyless(ctx context.Context, t *Table) {
	removeFirst := len(t.sql.Relation.Uniques) > 0 && t.sql.DeletedAt == ""
	if removeFirst {
		t.changes.cancelOut()
	} else {
		l.insert(ctx, t, t.changes.added)
	}
	if len(t.changes.removed) > 0 {
		l.DB.AllowScans(func() { l.queue(t, t.sql.remove, t.changes.removed) })
	}
	if removeFirst {
		l.insert(ctx, t, t.changes.added)
	}
}

// merge applies a keyed table's changes. Deletes go first: a key that changed
// from 1.0 to 1.00 is two keys to the stream and one to the table.
func (l *Loader) merge(ctx context.Context, t *Table) {
	if t.sql.DeletedAt != "" {
		l.queue(t, t.sql.upsert, t.changes.rows(change.isWrittenThenDeleted))
	}
	l.queue(t, t.sql.remove, t.changes.rows(change.isDeleted))
	updated := t.changes.rows(change.isUpdated)
	inserted := t.changes.rows(change.isInserted)
	// Many updates are encoded now, while the server is still busy with the last
	// batch, but sent after the COPY, to keep it busy while the next is read.
	var columns [][]byte
	var types []uint32
	if len(updated) >= bulkRows {
		columns, types = l.updates.Encode(updated, t.sql.update.positions, t.sql.elements)
		updated = nil
	}
	if l.tryCopy(ctx, t, inserted) {
		inserted = nil
	}
	if columns != nil {
		l.DB.QueueRows(t.sql.update.sql, columns, types, t.sql.suspects)
	}
	l.queue(t, t.sql.upsert, append(updated, inserted...))
}

// tryCopy inserts rows if they are many, and the table has none of their keys.
func (l *Loader) tryCopy(ctx context.Context, t *Table, rows []event.Row) (copied bool) {
	if len(rows) < bulkRows || !t.sql.immediateKey {
		return false
	}
	if t.paused > 0 {
		t.paused--
		return false
	}
	if l.DB.Attempt(ctx, func() { l.insert(ctx, t, rows) }, pipeline.UniqueViolation) != nil {
		t.paused = copyPause
		return false
	}
	return true
}

// insert appends rows, by COPY if they are many.
func (l *Loader) insert(ctx context.Context, t *Table, rows []event.Row) {
	bulk := t.sql.copy
	if len(rows) < bulkRows || len(bulk.positions) == 0 {
		l.queue(t, t.sql.insert, rows)
		return
	}
	if binary := encode.CopyBinary(rows, bulk.positions, t.sql.columns); binary != nil {
		l.DB.Copy(ctx, bulk.sql+" (format binary)", binary, t.sql.suspects)
		rows = binary.Rest
	}
	if len(rows) > 0 {
		l.DB.Copy(ctx, bulk.sql, encode.CopyText(rows, bulk.positions), t.sql.suspects)
	}
}

func (l *Loader) queue(t *Table, s statement, rows []event.Row) {
	switch {
	case len(rows) == 0:
	case len(s.positions) == 0:
		l.DB.Queue(s.sql, len(rows))
	default:
		columns, types := l.arrays.Encode(rows, s.positions, t.sql.elements)
		l.DB.QueueRows(s.sql, columns, types, t.sql.suspects)
	}
}
