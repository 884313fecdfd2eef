package changelog

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pghash"
)

// rowHasher hashes the rows of one shape.
//
// Hashing a row's values in order would be simpler, but a value that moves to
// another column, as in "add, copy, drop", would then look unchanged. So each
// value is hashed with its column's seed, by a function that the server has too:
//
//	hashtextextended('', base # coalesce(hashtextextended(TEXT_1, seed_1), 0) # …)
//
// The outer hash blends the key with the other values, so that two rows which
// trade values do not cancel out in a sum.
type rowHasher struct {
	seeds []uint64
	// base cancels the term of each column's Fill, so that ADD COLUMN changes no
	// hash. It also has a term for each column whose rows must all be sent again.
	base, wideBase uint64
}

func newRowHasher(shape *event.Shape) rowHasher {
	var h rowHasher
	for _, column := range shape.Columns {
		generation := uint64(column.Epoch + column.Revision)
		seed := generation<<32 | uint64(column.ID)
		h.seeds = append(h.seeds, seed)
		if column.Fill != nil {
			h.base ^= pghash.Sum64([]byte(*column.Fill), seed)
			h.wideBase ^= xxh3.HashStringSeed(*column.Fill, seed)
		}
		if generation > 0 {
			h.base ^= pghash.Sum64(nil, ^seed)
		}
	}
	return h
}

func (h *rowHasher) sum(values [][]byte) uint64 {
	terms := h.base
	for i, value := range values {
		if value != nil {
			terms ^= pghash.Sum64(value, h.seeds[i])
		}
	}
	return pghash.Sum64(nil, terms)
}

// appendWide appends the index key of a row in a table without a key: its hash,
// and 64 bits more, since there a collision with any other row would lose one.
func (h *rowHasher) appendWide(dst []byte, values [][]byte) []byte {
	terms := h.wideBase
	for i, value := range values {
		if value != nil {
			terms ^= xxh3.HashSeed(value, h.seeds[i])
		}
	}
	dst = binary.BigEndian.AppendUint64(dst, h.sum(values))
	return binary.BigEndian.AppendUint64(dst, terms)
}
