package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake/changelog"
	"github.com/pgwake/pgwake/internal/pg"
)

// visitor borrows a row, and is told whether the read's flag condition holds for it.
type visitor func(v *changelog.Version, flagged bool) error

// read calls each with the rows for which where holds.
func (p *Poll) read(ctx context.Context, where, flag string, each visitor) error {
	var misfit error
	err := pg.Pipeline(ctx, p.Conn, p.rowsQuery(where, flag, each, &misfit))
	return cmp.Or(err, misfit)
}

// rowsQuery sets misfit at a row that does not fit its types, and passes over the
// rest: giving up in the middle of a result would cost the connection.
func (p *Poll) rowsQuery(where, flag string, each visitor, misfit *error) pg.Query {
	list, width := p.Source.Columns, len(p.Source.Columns)
	if flag != "" {
		list = append(slices.Clip(list), "("+flag+"\n) is true")
	}
	var version changelog.Version
	return pg.Query{SQL: p.Source.query(list, where), Each: func(values [][]byte) error {
		if *misfit != nil || p.Source.Fits != nil && !p.Source.Fits(values) {
			*misfit = ErrMisfit
			return nil
		}
		if p.Source.Mask != nil {
			for i := range width {
				values[i] = p.Source.Mask(i, values[i])
			}
		}
		p.Table.Fill(&version, values[:width])
		return each(&version, flag != "" && values[width][0] == 't')
	}}
}

// readAndCount is read, and returns how many rows the table has in all. where
// must be empty, or that for recent rows, which takes one plain scan: no index
// can serve it, and no parallel worker may call age.
func (p *Poll) readAndCount(ctx context.Context, where, flag string, each visitor) (rows int64, err error) {
	if where == "" {
		err = p.read(ctx, where, flag, func(v *changelog.Version, flagged bool) error {
			rows++
			return each(v, flagged)
		})
		return rows, err
	}
	var misfit error
	read := p.rowsQuery(where, flag, each, &misfit)
	count := pg.Number(p.Source.query([]string{"count(*)"}), &rows)
	// The user's conditions may read the table themselves.
	if p.Source.Filter != "" || flag != "" || !p.Source.Heap {
		err = pg.Pipeline(ctx, p.Conn, read, count)
		return rows, cmp.Or(err, misfit)
	}
	// The session's statistics count the live rows that a scan passes, whether or
	// not they meet its condition. That spares the table a second scan.
	passed := "select coalesce(sum(pg_stat_get_xact_tuples_returned(leaf)), 0)::int8 from unnest(" + pg.OIDs(p.Source.Leaves) + ") leaf"
	var before, after int64
	err = pg.Pipeline(ctx, p.Conn, pg.Number(passed, &before), read, pg.Number(passed, &after))
	rows = after - before
	if rows == 0 && err == nil { // the table is empty, or track_counts is off
		err = pg.Pipeline(ctx, p.Conn, count)
	}
	return rows, cmp.Or(err, misfit)
}

// Probe reports which polls would find nothing, in one round trip. conn is
// as a Poll's, for all their tables.
func Probe(ctx context.Context, conn *pgx.Conn, polls []*Poll) (unchanged []bool, err error) {
	unchanged = make([]bool, len(polls))
	queries := make([]pg.Query, len(polls))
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

// Load puts the rows into the index and logs nothing.
func (p *Poll) Load(ctx context.Context) error {
	p.Silent = true
	return p.read(ctx, "", "", func(v *changelog.Version, _ bool) error { return p.put(v) })
}
