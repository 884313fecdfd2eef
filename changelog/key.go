package changelog

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"strconv"

	"github.com/pgwake/pgwake/event"
)

// KeyKind is how a key column is laid out in the index.
type KeyKind uint8

// Integers keep their order, so that rising ids are appended and ranges can be
// counted; they and uuids are packed, to keep the index small.
const (
	TextKey KeyKind = iota
	IntegerKey
	UUIDKey
)

// KindOf returns how a column is laid out as part of a key.
func KindOf(column *event.Column) KeyKind {
	if t := column.Type.Underlying(); t.Schema == "pg_catalog" {
		switch t.Name {
		case "int2", "int4", "int8":
			return IntegerKey
		case "uuid":
			return UUIDKey
		}
	}
	return TextKey
}

// AppendInteger appends the index key of an integer.
func AppendInteger(dst []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(n)^1<<63)
}

// Integer reads the integer that an index key starts with.
func Integer(key []byte) int64 { return int64(binary.BigEndian.Uint64(key) ^ 1<<63) }

// uuidGroups are the byte offsets between which a uuid's text has a hyphen.
var uuidGroups = [...]int{0, 4, 6, 8, 10, 16}

func (k KeyKind) pack(dst, text []byte) []byte {
	switch k {
	case IntegerKey:
		n, _ := strconv.ParseInt(string(text), 10, 64) // Postgres printed it
		return AppendInteger(dst, n)
	case UUIDKey:
		for i := range 5 {
			dst, _ = hex.AppendDecode(dst, text[2*uuidGroups[i]+i:2*uuidGroups[i+1]+i])
		}
		return dst
	}
	// Text holds no zero byte.
	return append(append(dst, text...), 0)
}

// unpack appends the text of the value that key starts with.
func (k KeyKind) unpack(dst, key []byte) (text, rest []byte) {
	switch k {
	case IntegerKey:
		return strconv.AppendInt(dst, Integer(key), 10), key[8:]
	case UUIDKey:
		for i := range 5 {
			dst = append(hex.AppendEncode(dst, key[uuidGroups[i]:uuidGroups[i+1]]), '-')
		}
		return dst[:len(dst)-1], key[16:]
	}
	end := bytes.IndexByte(key, 0)
	return append(dst, key[:end]...), key[end+1:]
}

// AppendKey appends the index key for the values of the key's columns.
func (t *Table) AppendKey(dst []byte, keyValues [][]byte) []byte {
	for i, kind := range t.kinds {
		dst = kind.pack(dst, keyValues[i])
	}
	return dst
}

// AppendKeyText appends the texts of an index key's values, with commas between.
func (t *Table) AppendKeyText(dst, key []byte) []byte {
	for i, kind := range t.kinds {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst, key = kind.unpack(dst, key)
	}
	return dst
}

// keyRow returns a row that has the key's values, and NULL elsewhere.
func (t *Table) keyRow(key []byte) event.Row {
	clear(t.values)
	t.text = t.text[:0]
	for i, kind := range t.kinds {
		start := len(t.text)
		t.text, key = kind.unpack(t.text, key)
		t.values[t.Shape.Key[i]] = t.text[start:]
	}
	return t.pack(t.values)
}
