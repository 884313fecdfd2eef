package store

import (
	"bytes"
	"context"
	"errors"
	"slices"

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

// buffered is the memory that the buffers take, or a replay of the notes would read.
func (w *Writer) buffered() (size int) {
	for _, ix := range w.indexes {
		size += ix.recent.size()
	}
	return max(size, w.noted)
}

// frozen is an index's buffer as it is being spilled.
type frozen struct {
	id indexID
	buffer
}

// Tidy starts to spill the buffers, unless they are small, which shortens the
// next start. It does nothing while a change to an index is uncommitted.
func (w *Writer) Tidy() error {
	if w.scanned = false; w.unnoted > 0 || w.next.urgent || w.buffered() < worthSpilling {
		return nil
	}
	if err := errors.Join(w.awaitSpill(), w.store.checkSpace(w.buffered())); err != nil {
		return err
	}
	var buffers []frozen
	for id, ix := range w.indexes {
		if ix.recent.count > 0 {
			buffers = append(buffers, frozen{id, ix.recent})
		}
		ix.spilling, ix.recent, ix.noted = ix.recent, buffer{expected: len(ix.recent.data)}, 0
	}
	s, writing, lastNote := w.store, w.writing, w.notes
	w.noted, w.spilling = 0, start(func() error {
		// Pebble must not have a change before its commit.
		if err := writing.wait(); err != nil {
			return err
		}
		return s.explain(s.spill(buffers, lastNote))
	})
	return nil
}

// awaitSpill returns once Pebble has all but the recent buffers.
func (w *Writer) awaitSpill() error {
	if err := w.spilling.wait(); err != nil || w.spilling == nil {
		return err
	}
	w.spilling = nil
	for _, ix := range w.indexes {
		ix.spilling, ix.measured = buffer{}, ix.measured && ix.spilling.count == 0
	}
	return w.store.explain(w.closeLookups())
}

// spill hands buffers to Pebble as sorted tables, and then drops their notes.
func (s *Store) spill(buffers []frozen, lastNote uint64) error {
	slices.SortFunc(buffers, func(a, b frozen) int { return bytes.Compare(a.id[:], b.id[:]) })
	var paths []string
	// One table for both kinds would overlap all that lies between them.
	for _, kind := range []Kind{Entries, Images} {
		ofKind := slices.DeleteFunc(slices.Clone(buffers), func(b frozen) bool { return b.id.kind() != kind })
		if len(ofKind) == 0 {
			continue
		}
		paths = append(paths, s.fs.PathJoin(s.bufferDir(), string(kind)+".sst"))
		if err := s.writeTable(paths[len(paths)-1], ofKind); err != nil {
			return err
		}
	}
	if len(paths) > 0 {
		if err := s.db.Ingest(context.Background(), paths); err != nil {
			return err
		}
	}
	if err := s.db.DeleteRange([]byte{noteKind}, noteKey(lastNote+1), pebble.Sync); err != nil {
		return err
	}
	return s.removeFiles(s.bufferDir(), func(number uint64) bool { return number <= lastNote })
}

func (s *Store) writeTable(path string, buffers []frozen) error {
	file, err := s.fs.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	table := sstable.NewWriter(objstorageprovider.NewFileWritable(file), s.tableOptions)
	var full []byte
	for _, b := range buffers {
		changes := b.sorted()
		for i := 0; i < len(changes) && err == nil; i++ {
			key, entry, _ := b.at(changes[i].offset)
			if full = append(append(full[:0], b.id[:]...), key...); entry != nil {
				err = table.Set(full, entry)
			} else {
				err = table.Delete(full)
			}
		}
	}
	return errors.Join(err, table.Close()) // which syncs the file
}
