package reconcile

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake/changelog"
	"github.com/pgwake/pgwake/internal/pg"
)

// scanAndCount is scan, and returns how many rows the table has in all. where
// must be empty, or that for recent rows, which takes one plain scan: no index
// can serve it, and no parallel worker may call age.
func (p *Poll) scanAndCount(ctx context.Context, where, flag string, each visitor) (rows int64, err error) {
	if where == "" {
		err = p.scan(ctx, where, flag, func(v *changelog.Version, flagged bool) error {
			rows++
			return each(v, flagged)
		})
		return rows, err
	}
	scan, count := p.scanQuery(where, flag, each), pg.Number(p.Source.query([]string{"count(*)"}), &rows)
	// The user's conditions may read the table themselves.
	if p.Source.Filter != "" || flag != "" || p.Source.Heaps == nil {
		err = p.pipeline(ctx, scan, count)
		return rows, err
	}
	// The session's statistics count the live rows that a scan passes, whether or
	// not they meet its condition. That spares the table a second scan.
	passed := "select coalesce(sum(pg_stat_get_xact_tuples_returned(leaf)), 0)::int8 from unnest(" + pg.OIDs(p.Source.Heaps) + ") leaf"
	var before, after int64
	err = p.pipeline(ctx, pg.Number(passed, &before), scan, pg.Number(passed, &after))
	if rows = after - before; rows == 0 && err == nil { // or track_counts is off
		err = pg.Pipeline(ctx, p.Conn, count)
	}
	return rows, err
}

// Unchanged reports which polls would find nothing, in one round trip. conn is
// as a Poll's, for all their tables.
func Unchanged(ctx context.Context, conn *pgx.Conn, polls []*Poll) ([]bool, error) {
	unchanged, queries := make([]bool, len(polls)), make([]pg.Query, len(polls))
	for i, p := range polls {
		test := fmt.Sprintf("count(*) = %d and bool_or(%s) is not true", p.Table.Index.Rows, p.recent())
		queries[i] = pg.Query{SQL: p.Source.query([]string{test}), Each: func(values [][]byte) error {
			unchanged[i] = values[0][0] == 't'
			return nil
		}}
	}
	if err := pg.Pipeline(ctx, conn, queries...); err != nil {
		return nil, err
	}
	return unchanged, nil
}
