package reconcile

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake/internal/pg"
)

// Source says how to read a table's rows in its shape.
type Source struct {
	// From names the table, and Columns are an expression for each of the shape's columns.
	From    string
	Columns []string
	// Filter is a condition on the rows, or "".
	Filter string
	// Mask returns what stands in events for a column's value. It is nil if no
	// column needs it.
	Mask func(position int, value []byte) []byte
	// Fits reports whether a row's values, before masking, are of their columns'
	// types. It is nil if any will do.
	Fits func(values [][]byte) bool
	// Leaves are the OIDs of the relations that hold its rows. Heap says that all are stored
	// in Postgres's own way: with another, neither statistics nor a range of the key can be trusted.
	Leaves []uint32
	Heap   bool
}

// query selects from the rows that pass the filter and the conditions that are not empty.
func (s Source) query(list []string, conditions ...string) string {
	where := "true"
	for _, condition := range append(conditions, s.Filter) {
		if condition != "" {
			where += " and (" + condition + "\n)"
		}
	}
	return "select " + strings.Join(list, ", ") + " from " + s.From + " where " + where
}

// Relation returns SQL for a FROM clause that has the rows under these names,
// and their xmin.
func (s Source) Relation(quotedNames []string) string {
	list := []string{"xmin"}
	for i, name := range quotedNames {
		list = append(list, s.Columns[i]+" as "+name)
	}
	return "(" + s.query(list) + ") as source"
}

// Try returns the server's objection to a condition on the rows, if it has one.
func (s Source) Try(ctx context.Context, conn *pgx.Conn, where string) error {
	return pg.Rows(ctx, conn, s.query(nil, where)+" limit 0", nil)
}
