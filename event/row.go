package event

import "encoding/binary"

// Row is a row's values in the order of its Shape's columns, each as
// Postgres's text under pgwake's pinned settings. A value is stored as a
// uvarint of its length plus one, then its bytes; zero is NULL.
type Row []byte

// Append returns the row with one more value. Nil is NULL.
func (r Row) Append(value []byte) Row {
	if value == nil {
		return append(r, 0)
	}
	return append(binary.AppendUvarint(r, uint64(len(value))+1), value...)
}

// Next splits the first value off a row that is not empty. The value borrows r,
// and is nil for NULL.
func (r Row) Next() (value []byte, rest Row) {
	size, start := uint64(r[0]), 1
	if size >= 0x80 {
		size, start = binary.Uvarint(r)
	}
	if size == 0 {
		return nil, r[1:]
	}
	end := start + int(size) - 1
	return r[start:end:end], r[end:]
}

// At returns the value at a position, which borrows r. It is nil for NULL, and
// if the row is shorter.
func (r Row) At(position int) (value []byte) {
	for range position + 1 {
		if len(r) == 0 {
			return nil
		}
		value, r = r.Next()
	}
	return value
}

// Values appends all of the row's values to dst. They borrow r.
func (r Row) Values(dst [][]byte) [][]byte {
	for len(r) > 0 {
		var value []byte
		value, r = r.Next()
		dst = append(dst, value)
	}
	return dst
}
