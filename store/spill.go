package store

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// bufferLimit is the memory that the buffers may take. Those being spilled take as much again.
	bufferLimit = 24 << 20
	// worthSpilling is the size below which buffers are cheap to sort for each
	// scan, and to replay at each start.
	worthSpilling = 2 << 20
)

// indexSet is what a Writer's indexes share: their memory, notes and iterators.
type indexSet struct {
	store *Store
	// byID is nil until the notes are replayed.
	byID map[indexID]*Index
	// lookups are iterators over each Kind.
	lookups [2]*pebble.Iterator
	// lastNote is the last note's number, and noteBytes the size of those since the last spill.
	lastNote  uint64
	noteBytes int
	// uncommitted is what the buffers have grown by since the last commit.
	uncommitted int
	// scanned says that a buffer has been sorted for a scan since then.
	scanned bool
	// spilling waits for the spill that is under way, if any, and spilled says that it would not have to.
	spilling func() error
	spilled  atomic.Bool
}

// size is the memory that the buffers take, or a replay of the notes would read.
func (set *indexSet) size() (size int) {
	for _, ix := range set.byID {
		size += ix.recent.size()
	}
	return max(size, set.noteBytes)
}

// closeLookups makes the next lookups see what Pebble has been given meanwhile.
func (set *indexSet) closeLookups() (err error) {
	for _, it := range set.lookups {
		if it != nil {
			err = errors.Join(err, it.Close())
		}
	}
	clear(set.lookups[:])
	return err
}

// startSpill spills the buffers once the commit that is being written is durable, as
// Pebble must not have a change before that.
func (set *indexSet) startSpill(awaitCommit func() error) error {
	s, lastNote := set.store, set.lastNote
	if err := errors.Join(set.awaitSpill(), s.checkSpace(set.size())); err != nil {
		return err
	}
	changed := map[Kind][]*Index{}
	for id, ix := range set.byID {
		if ix.recent.count > 0 {
			changed[id.kind()] = append(changed[id.kind()], ix)
		}
		ix.spilling = ix.recent
		ix.recent = buffer{expected: len(ix.spilling.data)}
		ix.noted = 0
	}
	set.noteBytes = 0
	set.spilling = start(func() error {
		defer set.spilled.Store(true)
		if err := awaitCommit(); err != nil {
			return err
		}
		return s.explain(s.spill(changed, lastNote))
	})
	return nil
}

// awaitSpill returns once Pebble has all but the recent buffers.
func (set *indexSet) awaitSpill() error {
	if set.spilling == nil {
		return nil
	}
	if err := set.spilling(); err != nil {
		return err
	}
	set.spilling = nil
	set.spilled.Store(false)
	for _, ix := range set.byID {
		ix.measured = ix.measured && ix.spilling.count == 0
		ix.spilling = buffer{}
	}
	return set.store.explain(set.closeLookups())
}

// spill hands the indexes' spilling buffers to Pebble as sorted tables, and then drops their notes.
func (s *Store) spill(changed map[Kind][]*Index, lastNote uint64) error {
	// One table for both kinds would overlap all that lies between them.
	for kind, indexes := range changed {
		path := s.path(bufferDir, string(kind)+".sst")
		if err := s.writeTable(path, indexes); err != nil {
			return err
		}
		if err := s.db.Ingest(context.Background(), []string{path}); err != nil {
			return err
		}
	}
	if err := s.db.DeleteRange([]byte{noteKind}, seqKey(noteKind, lastNote+1), pebble.Sync); err != nil {
		return err
	}
	return s.removeFiles(bufferDir, func(number uint64) bool { return number <= lastNote })
}

func (s *Store) writeTable(path string, indexes []*Index) error {
	file, err := s.fs.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	table := sstable.NewWriter(objstorageprovider.NewFileWritable(file), s.tableOptions)
	slices.SortFunc(indexes, func(a, b *Index) int { return bytes.Compare(a.id[:], b.id[:]) })
	var full []byte
	for _, ix := range indexes {
		changes := ix.spilling.sorted()
		for i := 0; i < len(changes) && err == nil; i++ {
			key, entry, _ := ix.spilling.at(changes[i].offset)
			full = append(append(full[:0], ix.id[:]...), key...)
			if entry != nil {
				err = table.Set(full, entry)
			} else {
				err = table.Delete(full)
			}
		}
	}
	return errors.Join(err, table.Close()) // which syncs the file
}
