package postgres

import (
	"context"
	"slices"

	"github.com/pgwake/pgwake/event"
)

const (
	// bulkRows is the size from which a set is worth round trips of its own.
	bulkRows = 200
	// waryBatches is how long a table goes without COPY after one met a live key.
	waryBatches = 16
)

// applyTouched writes the waiting rows. With more set, the source transaction
// goes on, and rows that are parked wait for the rest of it.
func (s *sink) applyTouched(ctx context.Context, more bool) error {
	touched := s.touched
	s.touched = nil
	if err := s.describe(ctx, touched...); err != nil {
		return err
	}
	for _, t := range touched {
		if t.pending.count == 0 && (more || !t.parked) {
			continue
		}
		s.about = t.State.Shape.String()
		if err := s.ready(ctx, t); err != nil {
			return err
		}
		if err := s.withRules(ctx, t, func() error { return s.apply(ctx, t, more) }); err != nil {
			return err
		}
		t.fresh = false
		t.pending.reset()
	}
	s.touched = slices.DeleteFunc(touched, func(t *table) bool { return !t.parked })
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
	if err := s.checkMoney(ctx, t.State.Shape); err != nil {
		return err
	}
	t.statements, err = t.build()
	return err
}

func (s *sink) apply(ctx context.Context, t *table, more bool) error {
	switch {
	case len(t.State.Shape.Key) == 0:
		return s.applyKeyless(ctx, t)
	case t.State.Loading:
		return s.insert(ctx, t, t.pending.rows(func(c *change) bool { return c.written }))
	case !t.parked && !t.statements.entangled:
		return s.merge(ctx, t)
	case !t.parked:
		failure, err := s.attempt(ctx, func() error { return s.merge(ctx, t) }, uniqueViolation, exclusionViolation)
		if failure == nil {
			return err
		}
	}
	if t.pending.count > 0 {
		s.park(t)
	}
	if more {
		return nil
	}
	return s.unpark(ctx, t)
}

// applyKeyless inserts first, as a row may come and go within a batch. But under
// a unique index of the user's, an updated row must leave before it returns.
func (s *sink) applyKeyless(ctx context.Context, t *table) error {
	remove := func() {
		if len(t.pending.removed) > 0 {
			s.queueScan(func() { s.queueRows(t, t.statements.remove, t.pending.removed) })
		}
	}
	if len(t.relation.Uniques) > 0 && t.State.DeletedAt == "" {
		t.pending.cancel()
		remove()
		return s.insert(ctx, t, t.pending.added)
	}
	if err := s.insert(ctx, t, t.pending.added); err != nil {
		return err
	}
	remove()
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
		update, updated = s.encodeRows(&s.updates, t, t.statements.update, t.statements.elements, updated), nil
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
			return s.valuesOf(t).wrap(err)
		}
		rows = reader.rows
	}
	_, err := s.conn.PgConn().CopyFrom(ctx, newCopyReader(rows, bulk.positions, nil), bulk.sql)
	return s.valuesOf(t).wrap(err)
}
