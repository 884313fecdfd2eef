package postgres

import (
	"context"

	"pgwake/event"
)

const (
	// bulkRows is the size from which a set is worth round trips of its own.
	bulkRows = 200
	// waryBatches is how long a table goes without COPY after one met a live key.
	waryBatches = 16
	// maxKept bounds the bytes of one table that wait for their transaction's end.
	maxKept = 32 << 20
)

// applyTouched writes the waiting rows. With more set, the source transaction
// goes on, and a table with a second unique index waits for the rest: a value
// that one row takes here may be given up by another only there.
func (s *sink) applyTouched(ctx context.Context, more bool) error {
	touched := s.touched
	s.touched = nil
	if err := s.describe(ctx, touched...); err != nil {
		return err
	}
	for _, t := range touched {
		if t.pending.count == 0 {
			continue
		}
		s.about = t.State.Shape.String()
		if err := s.ready(ctx, t); err != nil {
			return err
		}
		if more && t.statements.entangled && t.pending.kept < maxKept {
			t.pending.keep()
			s.touched = append(s.touched, t)
			continue
		}
		if err := s.withRules(ctx, t, func() error { return s.apply(ctx, t) }); err != nil {
			return err
		}
		t.fresh = false
		t.pending.reset()
	}
	return nil
}

// ready gives the table what its waiting rows need: a key, and statements.
func (s *sink) ready(ctx context.Context, t *table) (err error) {
	loading := t.State.Loading && t.pending.loadOnly
	if t.statements != nil && loading == t.State.Loading {
		return nil
	}
	if !loading {
		if err := s.buildKey(ctx, t); err != nil {
			return err
		}
	}
	if err := s.describe(ctx, t); err != nil {
		return err
	}
	t.statements, err = t.build()
	return err
}

func (s *sink) apply(ctx context.Context, t *table) error {
	switch {
	case len(t.State.Shape.Key) == 0:
		if err := s.insert(ctx, t, t.pending.added); err != nil || len(t.pending.removed) == 0 {
			return err
		}
		s.queueScan(func() { s.queueRows(t, t.statements.remove, t.pending.removed) })
		return nil
	case t.State.Loading:
		return s.insert(ctx, t, t.pending.rows(func(c *change) bool { return c.written }))
	case !t.statements.entangled:
		return s.merge(ctx, t)
	}
	failure, err := s.attempt(ctx, func() error { return s.merge(ctx, t) }, uniqueViolation, exclusionViolation)
	if failure == nil {
		return err
	}
	// Rows have traded unique values, so all must leave before any returns.
	live := t.pending.rows(func(c *change) bool { return !c.deleted })
	s.queueRows(t, t.statements.erase, live)
	s.remove(t)
	s.upsert(t, live)
	return nil
}

// merge applies a keyed table's net changes. Deletes go first: a key that
// changed from 1.0 to 1.00 is two keys to the stream and one to the table.
func (s *sink) merge(ctx context.Context, t *table) error {
	s.remove(t)
	updated := t.pending.rows(func(c *change) bool { return !c.deleted && c.existed })
	added := t.pending.rows(func(c *change) bool { return !c.deleted && !c.existed })
	// Encoded now, while the server is still busy with the last batch, but sent
	// last, to keep it busy while the next is read.
	update := func() {}
	if len(updated) >= bulkRows {
		update, updated = s.encodeRows(&s.updates, t, t.statements.update, updated), nil
	}
	if len(added) >= bulkRows && t.statements.arbiter {
		if t.wary--; t.wary < 0 {
			failure, err := s.attempt(ctx, func() error { return s.insert(ctx, t, added) }, uniqueViolation)
			if err != nil {
				return err
			}
			if failure == nil {
				added = nil
			} else {
				t.wary = waryBatches
			}
		}
	}
	update()
	s.upsert(t, append(updated, added...))
	return nil
}

func (s *sink) remove(t *table) {
	if t.State.DeletedAt != "" {
		s.upsert(t, t.pending.rows(func(c *change) bool { return c.deleted && c.written }))
	}
	s.queueRows(t, t.statements.remove, t.pending.rows(func(c *change) bool { return c.deleted }))
}

func (s *sink) upsert(t *table, rows []event.Row) { s.queueRows(t, t.statements.upsert, rows) }

// insert appends rows, by COPY if they are many.
func (s *sink) insert(ctx context.Context, t *table, rows []event.Row) error {
	bulk := t.statements.copy
	if len(rows) < bulkRows || bulk.sql == "" {
		s.queueRows(t, t.statements.insert, rows)
		return nil
	}
	if _, err := s.send(ctx); err != nil {
		return err
	}
	if packers := t.statements.packers; packers != nil {
		reader := newCopyReader(rows, bulk.positions, packers)
		if _, err := s.conn.PgConn().CopyFrom(ctx, reader, bulk.sql+" (format binary)"); err != nil || len(reader.rows) == 0 {
			return concerning(s.about, err)
		}
		rows = reader.rows
	}
	_, err := s.conn.PgConn().CopyFrom(ctx, newCopyReader(rows, bulk.positions, nil), bulk.sql)
	return concerning(s.about, err)
}
