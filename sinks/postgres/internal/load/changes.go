package load

import (
	"slices"
	"sync"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks/internal/coalesce"
)

// changes are a table's row events, coalesced by key. They borrow the batch's rows.
type changes struct {
	count, snapshots int
	keyed            *coalesce.Rows[change]
	// added and removed are the rows of a table without a key.
	added, removed []event.Row
}

// keyedPool lends memory from table to table, as a thousand of them must not each
// keep a batch's worth.
var keyedPool = sync.Pool{New: func() any { return new(coalesce.Rows[change]) }}

// change is what became of one key.
type change struct {
	// row is the last whole row, if written, and else holds the key.
	row event.Row
	// existed says that the replica should have the key already.
	existed, written, deleted bool
}

func (c change) isLive() bool     { return !c.deleted }
func (c change) isInserted() bool { return !c.deleted && !c.existed }
func (c change) isUpdated() bool  { return !c.deleted && c.existed }
func (c change) isDeleted() bool  { return c.deleted }

// isWrittenThenDeleted picks the rows whose last version a soft delete must keep.
func (c change) isWrittenThenDeleted() bool { return c.deleted && c.written }

func (c *changes) add(record *event.Record) {
	c.count++
	if record.Op == event.Snapshot {
		c.snapshots++
	}
	existed := record.Op == event.Update || record.Op == event.Delete
	if len(record.Shape.Key) == 0 {
		if existed {
			c.removed = append(c.removed, record.Before)
		}
		if record.Op != event.Delete {
			c.added = append(c.added, record.After)
		}
		return
	}
	if c.keyed == nil {
		c.keyed = keyedPool.Get().(*coalesce.Rows[change])
	}
	entry, seen := c.keyed.Find(record)
	if !seen {
		*entry = change{row: record.KeyRow(), existed: existed}
	}
	entry.deleted = record.Op == event.Delete
	if !entry.deleted {
		entry.row = record.After
		entry.written = true
	}
}

// rows returns the rows of the keys whose change passes the test.
func (c *changes) rows(test func(change) bool) (rows []event.Row) {
	for i, entry := range c.keyed.Values {
		if test(entry) {
			if rows == nil {
				rows = make([]event.Row, 0, len(c.keyed.Values)-i)
			}
			rows = append(rows, entry.row)
		}
	}
	return rows
}

// cancelOut drops the rows without a key that were both added and removed.
func (c *changes) cancelOut() {
	surplus := map[string]int{}
	for _, row := range c.added {
		surplus[string(row)]++
	}
	for _, row := range c.removed {
		surplus[string(row)]--
	}
	keepSurplus := func(rows []event.Row, sign int) []event.Row {
		return slices.DeleteFunc(rows, func(row event.Row) bool {
			if surplus[string(row)]*sign <= 0 {
				return true
			}
			surplus[string(row)] -= sign
			return false
		})
	}
	c.added = keepSurplus(c.added, 1)
	c.removed = keepSurplus(c.removed, -1)
}

func (c *changes) reset() {
	// Clearing a large map for the sake of a few rows would cost more than it saves.
	if c.keyed != nil && len(c.keyed.Values) >= cap(c.keyed.Values)/16 {
		c.keyed.Reset()
		keyedPool.Put(c.keyed)
	}
	*c = changes{}
}
