package store

import (
	"encoding/binary"
	"errors"

	"github.com/cockroachdb/pebble/v2"
)

// The first byte of a key says what it holds. An index's keys start with its Kind.
const (
	documentKind = 'd' // NAME: a JSON document
	noteKind     = 'j' // NUMBER: a note
	skipKind     = 'k' // the first SEQ after a skip: the last before it
	chunkKind    = 'l' // the last SEQ, and whether it only closes a transaction: a chunk
	rowsKind     = 'n' // TABLE: its row count
	privateKind  = 'p' // the last SEQ: a private chunk, until it is freed
	shapeKind    = 's' // ID: a shape, as JSON
)

var (
	headKey    = []byte("h")
	versionKey = []byte("v")
)

func idKey(kind byte, id uint32) []byte   { return binary.BigEndian.AppendUint32([]byte{kind}, id) }
func seqKey(kind byte, seq uint64) []byte { return binary.BigEndian.AppendUint64([]byte{kind}, seq) }
func keySeq(key []byte) uint64            { return binary.BigEndian.Uint64(key[1:]) }

// chunkKey sorts a closing chunk, which has no records and only ends an open
// transaction, after the chunk with the same last seq.
func chunkKey(last uint64, closing bool) []byte {
	if closing {
		return append(seqKey(chunkKind, last), 1)
	}
	return append(seqKey(chunkKind, last), 0)
}

// get returns a copy of a key's value, or nil.
func (s *Store) get(key []byte) ([]byte, error) {
	value, closer, err := s.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, s.explain(err)
	}
	return append([]byte{}, value...), closer.Close()
}

// errStop ends a scan early, which then returns nil.
var errStop = errors.New("stop")

// scan lends each the keys from a key on that are of its kind, in order.
func (s *Store) scan(from []byte, each func(key, value []byte) error) error {
	it, err := s.db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: []byte{from[0] + 1}})
	if err != nil {
		return s.explain(err)
	}
	for it.First(); it.Valid() && err == nil; it.Next() {
		err = each(it.Key(), it.Value())
	}
	if errors.Is(err, errStop) {
		err = nil
	}
	return s.explain(errors.Join(err, it.Close()))
}

// fixed are the structs that are stored field by field.
type fixed interface{ Head | header | stashed }

// encode returns the bytes of a struct, followed by rest.
func encode[T fixed](value T, rest []byte) []byte {
	encoded := make([]byte, 0, binary.Size(value)+len(rest))
	encoded, _ = binary.Append(encoded, binary.BigEndian, value) // fails only for other types
	return append(encoded, rest...)
}

func decode[T fixed](encoded []byte) (value T, rest []byte, err error) {
	size, err := binary.Decode(encoded, binary.BigEndian, &value)
	return value, encoded[size:], err
}
