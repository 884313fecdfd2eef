package postgres

import (
	"bytes"
	"hash/maphash"
	"slices"
	"sync"

	"github.com/pgwake/pgwake/event"
)

// changes are a table's row events, netted by key. They borrow the batch's rows.
type changes struct {
	count int
	// loadOnly says that every event was a snapshot.
	loadOnly bool
	*netted
	// added and removed are the rows of a table without a key.
	added, removed []event.Row
}

// netted holds one change for each key.
type netted struct {
	keyed []change
	// slots finds a key's place in keyed by its hash, or on a collision by the
	// next number up. keys holds the keys' bytes.
	slots  map[uint64]int32
	keys   event.Row
	values [][]byte
}

// nettedPool lends memory from table to table, as a thousand of them must not each
// keep a batch's worth.
var nettedPool = sync.Pool{New: func() any { return &netted{slots: map[uint64]int32{}} }}

// change is what became of one key.
type change struct {
	keyStart, keyEnd int
	// row is the last whole row, if written, and else holds the key.
	row event.Row
	// existed says that the replica should have the key already.
	existed, written, deleted bool
}

var keySeed = maphash.MakeSeed()

func (c *changes) add(record *event.Record) {
	c.loadOnly = (c.count == 0 || c.loadOnly) && record.Op == event.Snapshot
	c.count++
	if len(record.Shape.Key) == 0 {
		if record.Op == event.Delete || record.Op == event.Update {
			c.removed = append(c.removed, record.Before)
		}
		if record.Op != event.Delete {
			c.added = append(c.added, record.After)
		}
		return
	}
	if c.netted == nil {
		c.netted = nettedPool.Get().(*netted)
	}
	entry := c.find(record)
	if entry.deleted = record.Op == event.Delete; !entry.deleted {
		entry.row, entry.written = record.After, true
	}
}

// find returns the change to the record's key, which it starts if need be.
func (c *netted) find(record *event.Record) *change {
	start, row := len(c.keys), record.KeyRow()
	c.values = c.values[:0]
	for rest, last := row, slices.Max(record.Shape.Key); len(c.values) <= last; {
		var value []byte
		value, rest = rest.Next()
		c.values = append(c.values, value)
	}
	for _, position := range record.Shape.Key {
		c.keys = c.keys.Append(c.values[position])
	}
	key := c.keys[start:]
	for hash := maphash.Bytes(keySeed, key); ; hash++ {
		slot, taken := c.slots[hash]
		if !taken {
			c.slots[hash] = int32(len(c.keyed))
			existed := record.Op == event.Update || record.Op == event.Delete
			c.keyed = append(c.keyed, change{keyStart: start, keyEnd: len(c.keys), row: row, existed: existed})
			return &c.keyed[len(c.keyed)-1]
		}
		if entry := &c.keyed[slot]; bytes.Equal(c.keys[entry.keyStart:entry.keyEnd], key) {
			c.keys = c.keys[:start]
			return entry
		}
	}
}

// rows returns the rows of the changes that pass the test.
func (c *netted) rows(test func(*change) bool) []event.Row {
	var rows []event.Row
	for i := range c.keyed {
		if test(&c.keyed[i]) {
			if rows == nil {
				rows = make([]event.Row, 0, len(c.keyed)-i)
			}
			rows = append(rows, c.keyed[i].row)
		}
	}
	return rows
}

// cancel strikes off the rows without a key that were both added and removed.
func (c *changes) cancel() {
	surplus := map[string]int{}
	for _, row := range c.added {
		surplus[string(row)]++
	}
	for _, row := range c.removed {
		surplus[string(row)]--
	}
	keep := func(rows []event.Row, sign int) []event.Row {
		return slices.DeleteFunc(rows, func(row event.Row) bool {
			if surplus[string(row)]*sign <= 0 {
				return true
			}
			surplus[string(row)] -= sign
			return false
		})
	}
	c.added = keep(c.added, 1)
	c.removed = keep(c.removed, -1)
}

func (c *changes) reset() {
	// Clearing a large map for the sake of a few rows would cost more than it saves.
	if n := c.netted; n != nil && len(n.keyed) >= cap(n.keyed)/16 {
		clear(n.keyed)
		clear(n.slots)
		clear(n.values)
		n.keyed, n.keys = n.keyed[:0], n.keys[:0]
		nettedPool.Put(n)
	}
	*c = changes{}
}
