package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
)

// Sides are the two databases. Neither connection may be in a transaction.
type Sides struct {
	Source, Replica *pgx.Conn
	// CatchUp returns once the replica holds everything that the source had
	// committed when it was called.
	CatchUp func(ctx context.Context) error
}

// Table says where to find a table's rows on each side.
type Table struct {
	Shape *event.Shape
	// SourceFrom and ReplicaFrom are SQL for a FROM clause that yields the rows
	// under the shape's column names, and their xmin.
	SourceFrom, ReplicaFrom string
	// Excluded names the source's columns that the shape leaves out.
	Excluded []string
}

// Tables compares tables one after another, in short read-only transactions.
func Tables(ctx context.Context, sides Sides, tables []Table) (*Report, error) {
	hash, err := commonHash(ctx, sides)
	if err != nil {
		return nil, err
	}
	report := &Report{Tables: []*TableReport{}}
	for _, table := range tables {
		c := newComparison(sides, table, hash)
		if err := c.search(ctx); err != nil {
			return nil, fmt.Errorf("verifying %s: %w", table.Shape, err)
		}
		report.Tables = append(report.Tables, c.report)
	}
	report.Equal = !report.Differs()
	return report, nil
}

// comparison is the work on one table.
type comparison struct {
	source, replica *side
	catchUp         func(ctx context.Context) error
	report          *TableReport
	// named are the differences whose keys the report will list.
	named []difference
}

type difference struct {
	key  []string
	kind Kind
}

func newComparison(sides Sides, table Table, hash hashFunction) *comparison {
	shape := table.Shape
	// The lists are never null in JSON.
	report := &TableReport{Table: shape, Schema: shape.Schema, Name: shape.Name, KeyColumns: []string{}, Keys: [][]string{}, Kinds: []Kind{}, NotCompared: []string{}}
	var columns, key []string
	for _, column := range shape.Columns {
		if column.Mask == "" {
			columns = append(columns, pg.Ident(column.Name))
		} else {
			report.NotCompared = append(report.NotCompared, column.Name)
		}
	}
	report.NotCompared = append(report.NotCompared, table.Excluded...)
	// A masked key differs between the sides, so rows are then compared as without a key.
	if !slices.ContainsFunc(shape.Key, func(position int) bool { return shape.Columns[position].Mask != "" }) {
		for _, position := range shape.Key {
			report.KeyColumns = append(report.KeyColumns, shape.Columns[position].Name)
			key = append(key, pg.Ident(shape.Columns[position].Name))
		}
	}
	hashes := rowHashes{key: strings.Join(key, ", "), digest: hash.of(columns), id: hash.of(columns)}
	if len(key) > 0 {
		hashes.id = hash.of(key)
	}
	return &comparison{
		source:  &side{"source", sides.Source, table.SourceFrom, hashes},
		replica: &side{"replica", sides.Replica, table.ReplicaFrom, hashes},
		catchUp: sides.CatchUp,
		report:  report,
	}
}

func (c *comparison) keyed() bool { return len(c.report.KeyColumns) > 0 }
