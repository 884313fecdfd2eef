// Package coalesce gathers the events of each row. What becomes of two events of
// one row is for the caller to say: a debounce window and a replica differ in that.
package coalesce

import (
	"bytes"
	"hash/maphash"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks"
)

// Rows holds a value for each row, known by its table and key. Its zero value is
// empty. Unlike a map with string keys, it allocates nothing for a new row once
// it has grown: see BenchmarkRows.
type Rows[V any] struct {
	// Values are in the order in which their rows were first seen.
	Values []V
	// slots finds a row's index in Values by the hash of its key, or after a
	// collision by the next number up.
	slots map[uint64]int32
	// The key of Values[i] is keys[offsets[i]:offsets[i+1]].
	keys    []byte
	offsets []int
}

var seed = maphash.MakeSeed()

// Find returns the value for the record's row, which is zero if the row was not
// seen before. The pointer is valid until the next call.
func (r *Rows[V]) Find(record *event.Record) (value *V, seen bool) {
	if r.slots == nil {
		r.slots = map[uint64]int32{}
		r.offsets = []int{0}
	}
	start := len(r.keys)
	r.keys = sinks.AppendRowKey(r.keys, record)
	key := r.keys[start:]
	for hash := maphash.Bytes(seed, key); ; hash++ {
		i, taken := r.slots[hash]
		if !taken {
			r.slots[hash] = int32(len(r.Values))
			r.offsets = append(r.offsets, len(r.keys))
			r.Values = append(r.Values, *new(V))
			return &r.Values[len(r.Values)-1], false
		}
		if bytes.Equal(r.keys[r.offsets[i]:r.offsets[i+1]], key) {
			r.keys = r.keys[:start]
			return &r.Values[i], true
		}
	}
}

// KeyBytes returns the size of all the keys.
func (r *Rows[V]) KeyBytes() int { return len(r.keys) }

// Reset forgets every row, and keeps the memory.
func (r *Rows[V]) Reset() {
	clear(r.slots)
	clear(r.Values)
	r.Values = r.Values[:0]
	r.keys = r.keys[:0]
	r.offsets = append(r.offsets[:0], 0)
}
