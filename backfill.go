package pgwake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.uber.org/zap"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/internal/pg"
	track "github.com/pgwake/pgwake/internal/tables"
	"github.com/pgwake/pgwake/reconcile"
)

// Backfill logs the current rows of the tables that match a pattern again, or
// with a condition some of them.
func (s *Stream) Backfill(ctx context.Context, pattern, where string) error {
	b := &backfill{pattern: pattern, where: where}
	return s.do(ctx, &request{start: b.start, done: b.done})
}

// backfill is one such request. It is stored with each of its tables, so a
// session that is lost, or a process that is killed, leaves it to the next.
type backfill struct {
	pattern, where string
	// tables has the names of those that it is stored with, by ID.
	tables map[uint32]string
}

func (b *backfill) condition() string { return cmp.Or(b.where, everyRow) }

func (b *backfill) start(c *session) error {
	if b.tables != nil {
		return nil
	}
	chosen, err := catalog.Selection{Tables: []string{b.pattern}}.Choose(c.tables.Sources())
	if err != nil {
		return refusal{fmt.Errorf("among the captured tables, %w", err)}
	}
	tables := slices.DeleteFunc(slices.Clone(c.tables.Live), func(t *track.Table) bool { return !slices.Contains(chosen, t.Source) })
	for _, t := range tables {
		if err := c.checkBackfill(t, b.where); err != nil {
			return err
		}
	}
	names := map[uint32]string{}
	for _, t := range tables {
		if !slices.Contains(t.Backfills, b.condition()) {
			t.Backfills = append(t.Backfills, b.condition())
		}
		delete(t.FailedBackfills, b.condition())
		t.Touch()
		names[t.ID] = t.Source.String()
	}
	if err := c.commit(c.journal.Open()); err != nil {
		return err
	}
	b.tables = names
	return nil
}

func (b *backfill) done(c *session) (bool, error) {
	var failures []error
	done, gone := true, maps.Clone(b.tables)
	for _, t := range c.tables.Live {
		if gone[t.ID] == "" {
			continue
		}
		delete(gone, t.ID)
		if why := t.FailedBackfills[b.condition()]; why != "" {
			failures = append(failures, errors.New(why))
		}
		failures = append(failures, t.Err)
		running := t.Copying || t.Sweep != nil && t.Sweep.Resend == b.condition()
		done = done && !running && !slices.Contains(t.Backfills, b.condition())
	}
	for _, name := range gone {
		failures = append(failures, fmt.Errorf("%s was dropped, or left the stream, during its backfill", name))
	}
	return done, errors.Join(failures...)
}

// checkBackfill refuses a condition that would fail the sweep again and again.
func (c *session) checkBackfill(t *track.Table, where string) error {
	if where == "" {
		return nil
	}
	if t.Rows.Keyless() {
		return refusal{fmt.Errorf("%s has no key, so some of its rows sent again would count twice; backfill it without --where", t.Source)}
	}
	if err := c.checkCondition(t.Source, where); err != nil {
		return refusal{err}
	}
	var refused error
	err := c.visit(t, false, func(p *reconcile.Poll, _ moment) error {
		err := p.Try(c.ctx, where)
		if pg.Code(err) == "" {
			return err
		}
		refused = refusal{fmt.Errorf("--where does not work on %s: %w; names outside pg_catalog need their schema", t.Source, err)}
		return nil
	})
	return cmp.Or(err, refused)
}

// giveUpBackfill takes a sweep's outcome, and ends a backfill whose condition
// fails on some row. It would otherwise be tried for ever, and stop the table.
func (c *session) giveUpBackfill(t *track.Table, err error) error {
	s := t.Sweep
	if _, ofTable := errors.AsType[tableError](err); !ofTable || pg.Locked(err) || s == nil || s.Resend == "" || s.Resend == everyRow {
		return err
	}
	if t.FailedBackfills == nil {
		t.FailedBackfills = map[string]string{}
	}
	t.FailedBackfills[s.Resend] = "the backfill was given up; check its --where: " + err.Error()
	t.Sweep = nil
	t.Touch()
	if s.Differs {
		t.Owed.Check = cmp.Or(t.Owed.Check, "a backfill found changes that had been missed")
	}
	c.options.Log.Warn("gave up a backfill", zap.Error(err))
	return nil
}

const everyRow = "true"

func (c *session) beginBackfill(t *track.Table) error {
	condition := t.Backfills[0]
	t.Backfills = t.Backfills[1:]
	if t.Rows.Keyless() {
		// Without a key a snapshot is no upsert, so the table is sent afresh.
		return t.Restart(c.origin(c.tickAt))
	}
	t.Sweep = &track.Sweep{Resend: condition}
	return nil
}
