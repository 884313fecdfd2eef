package postgres

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/pgwake/pgwake/internal/pg"
)

const (
	// settleTime is the pause in a copy after which it is taken to have ended.
	// A wrong guess only slows the rest of it.
	settleTime = 3 * time.Second
	// refreshTime is how often a busy stream's indexes and sequences are renewed.
	refreshTime = time.Minute
)

// schedule sets when the work that follows a batch is due.
func (s *sink) schedule() {
	switch {
	case s.unsettled:
		s.due, s.unsettled = time.Now().Add(settleTime), false
	case s.due.IsZero() && (s.opts.indexes || s.opts.sequences):
		s.due = time.Now().Add(refreshTime)
	}
}

func (s *sink) Due() time.Time {
	if s.midway {
		return time.Time{}
	}
	return s.due
}

// Flush commits a load and builds its tables' keys, then copies indexes and sequences.
func (s *sink) Flush(ctx context.Context) (uint64, error) {
	if _, ours, _ := s.Cursor(ctx); s.midway || !ours {
		return 0, nil
	}
	// The ledger must know where the source is, and what is withheld, even if no row has changed.
	if !s.open() && (s.book.owner() != s.self.current() || s.rulesChanged()) {
		if err := s.begin(ctx, s.held); err != nil {
			return 0, explain(err)
		}
		s.through = s.held
	}
	if s.open() {
		if err := s.commit(ctx, s.through); err != nil {
			return 0, explain(err)
		}
	}
	s.due = time.Time{}
	var live, unsettled []*table
	for _, t := range s.byOID {
		t.inherited = false
		if t.live() {
			live = append(live, t)
		}
		if t.ID != nil && (t.State.Loading || t.live() && s.outdated(t)) {
			unsettled = append(unsettled, t)
		}
	}
	err := s.each(ctx, unsettled, func(t *table) error { return s.buildKey(ctx, t) })
	if err == nil && s.opts.indexes {
		err = s.copyIndexes(ctx, live)
	}
	if err == nil && s.opts.sequences {
		err = s.copySequences(ctx, live)
	}
	return s.held, explain(err)
}

// each works on described tables, so many to a transaction.
func (s *sink) each(ctx context.Context, tables []*table, work func(*table) error) error {
	slices.SortFunc(tables, func(a, b *table) int { return int(*a.ID) - int(*b.ID) })
	for chunk := range slices.Chunk(tables, tablesPerTransaction) {
		if err := s.begin(ctx, s.held); err != nil {
			return err
		}
		if err := s.describe(ctx, chunk...); err != nil {
			return err
		}
		for _, t := range chunk {
			s.about = t.State.Shape.String()
			if err := work(t); err != nil {
				return err
			}
		}
		if err := s.commit(ctx, s.held); err != nil {
			return err
		}
	}
	return nil
}

func (t *table) sourceName() string { return pg.Ident(t.State.Shape.Schema, t.State.Shape.Name) }

// askAbout runs a script that takes tables' names and answers with a list for each.
func askAbout[T any](ctx context.Context, db *session, name string, tables []*table, nameOf func(*table) string) (map[string][]T, error) {
	names := make([]string, len(tables))
	for i, t := range tables {
		names[i] = nameOf(t)
	}
	list, err := json.Marshal(names)
	if err != nil {
		return nil, err
	}
	return ask[map[string][]T](ctx, db, script(name), string(list))
}

// optional runs work that the rows do not depend on. If the replica refuses
// it, that is logged and the stream goes on.
func (s *sink) optional(ctx context.Context, kind, name string, work func() error) error {
	failure, err := s.attempt(ctx, work, anyFailure)
	if failure != nil && !s.warned[[3]string{s.about, kind, name}] {
		s.warned[[3]string{s.about, kind, name}] = true
		s.env.Log.Warn("cannot copy "+kind+" to the replica", zap.String("name", name), zap.Error(failure))
	}
	return err
}
