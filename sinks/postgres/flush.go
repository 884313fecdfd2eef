package postgres

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/pgwake/pgwake/sinks/postgres/internal/schema"
)

const (
	// quietTime is the pause in a copy after which it is taken to have ended.
	quietTime = 3 * time.Second
	// refreshTime is how often a busy stream's indexes and sequences are renewed.
	refreshTime = time.Minute
)

// schedule sets when the flush after a batch is due.
func (s *sink) schedule(copying bool) {
	switch {
	case copying:
		s.due = time.Now().Add(quietTime)
	case s.due.IsZero() && (s.opts.indexes || s.opts.sequences):
		s.due = time.Now().Add(refreshTime)
	}
}

func (s *sink) midway() bool { return s.tx != nil && s.tx.midway }

func (s *sink) Due() time.Time {
	if s.midway() {
		return time.Time{}
	}
	return s.due
}

// Flush commits a load and builds its tables' keys, then copies indexes and sequences.
func (s *sink) Flush(ctx context.Context) (uint64, error) {
	if _, ours, _ := s.Cursor(ctx); !ours || s.midway() {
		return 0, nil
	}
	// New options, rules and owners must reach the replica even if no row has changed.
	rulesChanged := s.rules != nil && s.rules.Current() != s.meta.Rules
	if s.tx == nil && (len(s.outdated) > 0 || rulesChanged || s.meta.OwnerChanged()) {
		s.begin(ctx, s.committed)
	}
	if s.tx != nil {
		s.commit(ctx, s.tx.through)
	}
	s.due = time.Time{}
	tables, extras := s.schema.Tables, s.schema.Extras
	live := tables.Select(func(t *schema.Table) bool { return t.Live() })
	for _, t := range live {
		t.Inherited = false // No first copy came. Later snapshot rows are a backfill.
	}
	s.inTransactions(ctx, tables.Select(isLoading), func(some []*schema.Table) {
		for _, t := range some {
			tables.BuildKey(ctx, t)
		}
	})
	if s.opts.indexes {
		wanted := extras.SourceIndexes(ctx, live)
		s.inTransactions(ctx, slices.Collect(maps.Keys(wanted)), func(some []*schema.Table) { extras.CopyIndexes(ctx, some, wanted) })
	}
	if s.opts.sequences {
		wanted := extras.SourceSequences(ctx, live)
		s.inTransactions(ctx, slices.Collect(maps.Keys(wanted)), func(some []*schema.Table) { extras.CopySequences(ctx, some, wanted) })
	}
	return s.committed, explain(s.db.Err())
}

func isLoading(t *schema.Table) bool { return t.Loading }

// inTransactions works on the tables, so many to a transaction.
func (s *sink) inTransactions(ctx context.Context, tables []*schema.Table, work func([]*schema.Table)) {
	slices.SortFunc(tables, func(a, b *schema.Table) int { return cmp.Compare(*a.ID, *b.ID) })
	for some := range slices.Chunk(tables, tablesPerTransaction) {
		s.begin(ctx, s.committed)
		s.schema.Tables.Describe(ctx, some...)
		work(some)
		s.commit(ctx, s.committed)
	}
}
