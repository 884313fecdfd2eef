package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/internal/tables"
)

// Backfill logs the current rows of the tables that match a pattern again, or with
// a condition some of them. It is stored with each of its tables, so a session that
// is lost, or a process that is killed, leaves it to the next.
type Backfill struct {
	Pattern, Where string
	// names has those of the tables that it is stored with, by ID.
	names map[uint32]string
}

func (b *Backfill) condition() string { return cmp.Or(b.Where, tables.EveryRow) }

func (b *Backfill) start(ctx context.Context, s *session) error {
	if b.names != nil {
		return nil
	}
	matches, err := catalog.Selection{Tables: []string{b.Pattern}}.Choose(s.tables.Sources())
	if err != nil {
		return refuse(fmt.Errorf("among the captured tables, %w", err))
	}
	chosen := slices.DeleteFunc(slices.Clone(s.tables.Live), func(t *tables.Table) bool { return !slices.Contains(matches, t.Source) })
	for _, t := range chosen {
		if err := b.check(ctx, s, t); err != nil {
			return err
		}
	}
	names := map[uint32]string{}
	for _, t := range chosen {
		t.RequestBackfill(b.condition())
		names[t.ID] = t.Source.String()
	}
	if err := s.log.Commit(); err != nil {
		return err
	}
	b.names = names
	return nil
}

// check refuses a condition that would fail the scan again and again.
func (b *Backfill) check(ctx context.Context, s *session, t *tables.Table) error {
	if b.Where == "" {
		return nil
	}
	if t.Rows.Keyless() {
		return refuse(fmt.Errorf("%s has no key, so some of its rows sent again would count twice; backfill it without BackfillRequest.Where", t.Source))
	}
	if err := checkCondition(s.source.conn, t.Source, b.Where); err != nil {
		return refuse(err)
	}
	var refusal error
	err := s.worker.visitor.visit(ctx, t, unaligned, func(*visit) error {
		err := t.View.Source.Try(ctx, s.source.conn, b.Where)
		if pg.Code(err) == "" {
			return err
		}
		refusal = refuse(fmt.Errorf("BackfillRequest.Where does not work on %s: %w; names outside pg_catalog need their schema", t.Source, err))
		return nil
	})
	return cmp.Or(err, refusal)
}

func (b *Backfill) done(s *session) (done bool, err error) {
	done = true
	for id, name := range b.names {
		t := s.tables.ByID(id)
		if t == nil {
			err = errors.Join(err, fmt.Errorf("%s was dropped, or left the stream, during its backfill", name))
			continue
		}
		ended, givenUp := t.Backfill(b.condition())
		_, failure := t.Failure()
		done = done && ended
		err = errors.Join(err, givenUp, failure)
	}
	return done, err
}
