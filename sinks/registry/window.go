package registry

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks"
)

const (
	// gone marks a record that was folded into a later one.
	gone event.Op = 0
	// recordOverhead is about what a record and its map entry take beyond its rows.
	recordOverhead = int(unsafe.Sizeof(event.Record{})) + 64
	arenaSize      = 64 << 10
)

// window folds each row's changes into one. That one takes the place and the
// seq of the last, so seqs still rise.
type window struct {
	records []event.Record
	// latest finds a row's record by its key and its table's era.
	latest map[string]int
	// eras counts each table's truncates and schema changes. Nothing folds across one.
	eras  map[uint32]uint32
	key   []byte
	arena []byte
	size  int
}

// add copies next into the window.
func (w *window) add(next *event.Record) {
	if w.latest == nil {
		w.latest, w.eras = map[string]int{}, map[uint32]uint32{}
	}
	record := *next
	record.After, record.Before = w.keep(next.After), w.keep(next.Before)
	w.size += recordOverhead + len(record.After) + len(record.Before)
	if sinks.WholeTable(&record) {
		w.eras[record.Shape.Table]++
	} else if len(record.Shape.Key) > 0 {
		w.key = sinks.AppendRowKey(binary.BigEndian.AppendUint32(w.key[:0], w.eras[record.Shape.Table]), &record)
		w.size += len(w.key)
		if i, seen := w.latest[string(w.key)]; seen && fold(&w.records[i], &record) {
			w.records[i].Op = gone
		}
		w.latest[string(w.key)] = len(w.records)
	}
	w.records = append(w.records, record)
}

// fold makes next stand for earlier too, if one event can say what both do.
// A snapshot does not say whether its row is new to the sink, so it folds only
// where that does not matter.
func fold(earlier, next *event.Record) bool {
	if earlier.Shape.ID != next.Shape.ID {
		return false
	}
	switch pair := [2]event.Op{earlier.Op, next.Op}; pair {
	case [2]event.Op{event.Insert, event.Update}, [2]event.Op{event.Insert, event.Snapshot},
		[2]event.Op{event.Snapshot, event.Update}, [2]event.Op{event.Snapshot, event.Snapshot}:
		next.Op, next.Before, next.HasBefore = earlier.Op, nil, false
	case [2]event.Op{event.Insert, event.Delete}:
		next.Op = gone
	case [2]event.Op{event.Update, event.Update}, [2]event.Op{event.Update, event.Delete}:
		if earlier.HasBefore {
			next.Before, next.HasBefore = earlier.Before, true
		} else if next.HasBefore {
			return false
		}
	case [2]event.Op{event.Delete, event.Insert}:
		next.Op = event.Update
		if earlier.HasBefore {
			next.Before, next.HasBefore = earlier.Before, true
		}
	default:
		return false
	}
	return true
}

func (w *window) keep(row event.Row) event.Row {
	if row == nil {
		return nil
	}
	if w.arena == nil || len(row) > cap(w.arena)-len(w.arena) {
		w.arena = make([]byte, 0, max(arenaSize, len(row)))
	}
	start := len(w.arena)
	w.arena = append(w.arena, row...)
	return slices.Clip(w.arena[start:])
}

// folded returns what is left of the records. Only reset may follow it.
func (w *window) folded() []event.Record {
	return slices.DeleteFunc(w.records, func(r event.Record) bool { return r.Op == gone })
}

func (w *window) reset() {
	clear(w.records)
	clear(w.latest)
	clear(w.eras)
	w.records, w.size = w.records[:0], 0
}
