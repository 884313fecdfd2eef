package load

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
)

// shapeOf has text columns of these names.
func shapeOf(key []int, names ...string) *event.Shape {
	shape := &event.Shape{Schema: "public", Name: "t", Key: key}
	for _, name := range names {
		shape.Columns = append(shape.Columns, event.Column{Name: name, SQL: "text", Type: &event.Type{Schema: "pg_catalog", Name: "text"}})
	}
	return shape
}

// changesOf reads events such as "insert 1 a". Without a key, "update" is not supported.
func changesOf(t *testing.T, shape *event.Shape, events ...string) *changes {
	c := &changes{}
	for _, text := range events {
		words := strings.Fields(text)
		record := &event.Record{Shape: shape}
		require.NoError(t, record.Op.UnmarshalText([]byte(words[0])))
		row := event.Row{}.Append([]byte(words[1])).Append([]byte(words[2]))
		if record.Op == event.Delete {
			record.Before = row
		} else {
			record.After = row
		}
		c.add(record)
	}
	return c
}

func texts(rows []event.Row) (texts []string) {
	for _, row := range rows {
		texts = append(texts, fmt.Sprintf("%s %s", row.At(0), row.At(1)))
	}
	return texts
}

func TestEachKeyEndsInOneSet(t *testing.T) {
	c := changesOf(t, shapeOf([]int{0}, "id", "v"),
		"insert 1 a", "update 1 b", "update 2 a", "update 2 b", "delete 3 -", "insert 3 back",
		"insert 4 brief", "delete 4 -", "delete 5 -", "snapshot 6 a", "snapshot 6 b")
	require.Equal(t, []string{"1 b", "6 b"}, texts(c.rows(change.isInserted)))
	require.Equal(t, []string{"2 b", "3 back"}, texts(c.rows(change.isUpdated)))
	require.Equal(t, []string{"4 brief", "5 -"}, texts(c.rows(change.isDeleted)))
	require.Equal(t, []string{"4 brief"}, texts(c.rows(change.isWrittenThenDeleted)))

	c.reset()
	again := changesOf(t, shapeOf([]int{0}, "id", "v"), "insert 2 c")
	require.Equal(t, []string{"2 c"}, texts(again.rows(change.isInserted)), "pooled memory is clean")
}

func TestRowsWithoutAKeyCancelOneForOne(t *testing.T) {
	c := changesOf(t, shapeOf(nil, "n", "v"), "insert 1 a", "insert 1 a", "delete 1 a", "delete 2 a", "delete 2 a", "insert 2 a", "insert 3 a", "delete 3 a")
	c.cancelOut()
	require.Equal(t, []string{"1 a"}, texts(c.added))
	require.Equal(t, []string{"2 a"}, texts(c.removed))
}
