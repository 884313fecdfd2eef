package coalesce_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks/internal/coalesce"
)

func insert(table uint32, values ...string) *event.Record {
	record := &event.Record{Op: event.Insert, Shape: &event.Shape{Table: table, Key: []int{2, 0}}}
	for _, value := range values {
		record.After = record.After.Append([]byte(value))
	}
	return record
}

func TestRowsAreKnownByTableAndKey(t *testing.T) {
	first := insert(1, "a", "x", "bc")
	deleted := &event.Record{Op: event.Delete, Shape: first.Shape, Before: first.After}
	records := []*event.Record{first, insert(2, "a", "x", "bc"), insert(1, "a", "y", "bc"), insert(1, "ca", "x", "b"), deleted}
	var rows coalesce.Rows[int]
	for range 2 {
		rows.Reset()
		for _, record := range records {
			count, seen := rows.Find(record)
			require.Equal(t, *count > 0, seen)
			*count++
		}
		require.Equal(t, []int{3, 1, 1}, rows.Values)
	}
}
