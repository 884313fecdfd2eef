package changelog

import (
	"bytes"

	"github.com/zeebo/xxh3"

	"github.com/pgwake/pgwake/event"
)

// oldHash is a row's hash in formats 1 and 2: that of its values in order, less
// those at the end that equal their column's Fill.
func (t *Table) oldHash(row event.Row) uint64 {
	var epochs uint64
	hashed, rest := 0, row
	for _, column := range t.Shape.Columns {
		var value []byte
		value, rest = rest.Next()
		if !equalsFill(value, column.Fill) {
			hashed = len(row) - len(rest)
		}
		epochs += uint64(column.Epoch)
	}
	return xxh3.Hash(row[:hashed]) + epochs
}

func equalsFill(value []byte, fill *string) bool {
	if value == nil || fill == nil {
		return value == nil && fill == nil
	}
	return string(value) == *fill
}

// Rekey moves an entry of a table without a key to the hash of its image, if it
// is not there already.
func (t *Table) Rekey(key []byte) error {
	entry, err := t.Lookup(key)
	if err != nil {
		return err
	}
	copies := entry.Copies()
	image, _, err := t.Image(key, entry)
	if err != nil {
		return err
	}
	var v Version
	t.Fill(&v, image.Values(nil))
	if bytes.Equal(v.Key, key) {
		return nil
	}
	for range copies {
		if entry, err = t.Lookup(key); err != nil {
			return err
		}
		t.Forget(key, entry)
		if entry, err = t.Lookup(v.Key); err != nil {
			return err
		}
		t.Record(&v, entry)
	}
	return nil
}
