package reconcile

import (
	"fmt"
	"strings"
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
	// Heaps are the OIDs of the table's leaves, if all are stored in Postgres's own
	// way. With another, neither the statistics nor a range of the key can be trusted.
	Heaps []uint32
}

func (s Source) fits(values [][]byte) bool { return s.Fits == nil || s.Fits(values) }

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

// writtenSince is true of rows that a transaction from xid on has written. It
// wraps around with the 32-bit counter. It is true of a few frozen rows too,
// which keep their xmin for ever; their hashes drop them.
func writtenSince(xid uint64) string {
	// As oid, which is unsigned, one comparison also leaves out negative ages.
	return fmt.Sprintf("age(xmin)::oid <= (select age('%d'::xid)::oid)", max(uint32(xid), 3))
}
