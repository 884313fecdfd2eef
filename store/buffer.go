package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"
)

// buffer holds the changes to an index that Pebble does not have yet. Unlike
// Pebble's skiplist, it costs nothing to keep in order: it is hashed only once
// something is looked up, and sorted only to be scanned or spilled.
type buffer struct {
	// data is the changes in order, each a sized key and a sized entry, which is
	// empty for a removal. A change is known by its offset.
	data  []byte
	count int
	// expected is the size that data reached last time.
	expected int
	// low and high are the changes with the extreme keys.
	low, high uint32

	// slots is a hash table of each key's last offset plus one, for data[:hashed].
	slots  []uint32
	hashed uint32
}

// changeOverhead is the memory that a change takes to be hashed and sorted.
const changeOverhead = 24

func (b *buffer) size() int { return len(b.data) + changeOverhead*b.count }

func (b *buffer) at(offset uint32) (key, entry []byte, next uint32) {
	key, next = b.sized(offset)
	entry, next = b.sized(next)
	if len(entry) == 0 {
		entry = nil
	}
	return key, entry, next
}

func (b *buffer) key(offset uint32) []byte {
	key, _ := b.sized(offset)
	return key
}

func (b *buffer) sized(offset uint32) (value []byte, end uint32) {
	size, width := binary.Uvarint(b.data[offset:])
	end = offset + uint32(width) + uint32(size)
	return b.data[offset+uint32(width) : end : end], end
}

func (b *buffer) add(key, entry []byte) {
	offset := uint32(len(b.data))
	if needed := len(key) + len(entry) + 2*binary.MaxVarintLen32; cap(b.data)-len(b.data) < needed {
		b.data = slices.Grow(b.data, needed+max(len(b.data)/2, b.expected-len(b.data))) // append would copy it more often
	}
	b.data = appendSized(appendSized(b.data, key), entry)
	b.count++
	if offset == 0 || bytes.Compare(key, b.key(b.high)) > 0 {
		b.high = offset
	} else if bytes.Compare(key, b.key(b.low)) < 0 {
		b.low = offset
	}
}

// find returns a key's last entry, if it was changed.
func (b *buffer) find(key []byte) (entry []byte, changed bool) {
	if b.count == 0 || bytes.Compare(key, b.key(b.high)) > 0 || bytes.Compare(key, b.key(b.low)) < 0 {
		return nil, false
	}
	if 2*b.count > len(b.slots) {
		b.slots = make([]uint32, 2<<bits.Len(uint(b.count)))
		b.hashed = 0
	}
	for int(b.hashed) < len(b.data) {
		added, _, next := b.at(b.hashed)
		*b.slot(added) = b.hashed + 1
		b.hashed = next
	}
	if slot := *b.slot(key); slot != 0 {
		_, entry, _ = b.at(slot - 1)
		return entry, true
	}
	return nil, false
}

// slot returns the key's slot, or the free one that it would take.
func (b *buffer) slot(key []byte) *uint32 {
	for i := xxh3.Hash(key); ; i++ {
		if slot := &b.slots[i&uint64(len(b.slots)-1)]; *slot == 0 || bytes.Equal(b.key(*slot-1), key) {
			return slot
		}
	}
}

// sortKey is a change with the first bytes that tell its key from others, which
// spare most comparisons a look at the key.
type sortKey struct {
	lead   uint64
	offset uint32
}

// sorted returns each key's last change, in order of key.
func (b *buffer) sorted() []sortKey {
	if b.count == 0 {
		return nil
	}
	shared := 0
	for low, high := b.key(b.low), b.key(b.high); shared < len(low) && low[shared] == high[shared]; {
		shared++
	}
	keys := make([]sortKey, 0, b.count)
	for offset := uint32(0); int(offset) < len(b.data); {
		key, _, next := b.at(offset)
		var lead [8]byte
		copy(lead[:], key[shared:])
		keys = append(keys, sortKey{binary.BigEndian.Uint64(lead[:]), offset})
		offset = next
	}
	compare := func(x, y sortKey) int {
		if x.lead != y.lead {
			return cmp.Compare(x.lead, y.lead)
		}
		return bytes.Compare(b.key(x.offset), b.key(y.offset))
	}
	slices.SortFunc(keys, func(x, y sortKey) int {
		if order := compare(x, y); order != 0 {
			return order
		}
		return cmp.Compare(y.offset, x.offset)
	})
	return slices.CompactFunc(keys, func(x, y sortKey) bool { return compare(x, y) == 0 })
}
