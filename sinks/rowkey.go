package sinks

import (
	"encoding/binary"

	"github.com/pgwake/pgwake/event"
)

// AppendRowKey appends bytes that are equal for two events of the same row of
// the same table. A row of a table without a key is known by all its values.
func AppendRowKey(dst []byte, record *event.Record) []byte {
	dst = binary.BigEndian.AppendUint32(dst, record.Shape.Table)
	if len(record.Shape.Key) == 0 {
		return append(dst, record.KeyRow()...)
	}
	for _, position := range record.Shape.Key {
		dst = event.Row(dst).Append(record.KeyRow().At(position))
	}
	return dst
}

// WholeTable reports whether an event is a truncate or a schema event, so that
// it must keep its place among all of that table's events.
func WholeTable(record *event.Record) bool {
	return record.Op == event.Truncate || record.Op == event.Schema
}
