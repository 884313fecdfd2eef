package store

// A note is what one commit added to the indexes' buffers. For each index it has the
// ID, a byte that says whether the index was cleared, and the sized changes.

import (
	"encoding/binary"
	"errors"

	"github.com/cockroachdb/pebble/v2"
)

// inlineNote is the largest note that lies in Pebble. Only images make larger ones.
const inlineNote = 1 << 20

// stage adds the indexes' changes, and their row counts, to a commit.
func (set *indexSet) stage(c *commit) (err error) {
	for _, ix := range set.byID {
		var cleared byte
		if ix.cleared {
			cleared = 1
		}
		if changes := ix.recent.data[ix.noted:]; ix.cleared || len(changes) > 0 {
			c.note = append(append(c.note, ix.id[:]...), cleared)
			c.note = appendSized(c.note, changes)
		}
		ix.noted = len(ix.recent.data)
		ix.cleared = false
		if ix.Rows != ix.storedRows {
			ix.storedRows = ix.Rows
			err = errors.Join(err, stageRows(c.batch, ix.id.table(), ix.Rows))
		}
	}
	set.uncommitted = 0
	if len(c.note) > 0 {
		set.lastNote++
		set.noteBytes += len(c.note)
		c.noteNumber = set.lastNote
	}
	return err
}

func stageRows(batch *pebble.Batch, table uint32, rows int64) error {
	if rows == 0 {
		return batch.Delete(idKey(rowsKind, table), nil)
	}
	return batch.Set(idKey(rowsKind, table), binary.AppendVarint(nil, rows), nil)
}

func (s *Store) stageNote(c *commit) error {
	if len(c.note) == 0 {
		return nil
	}
	where, inline, err := s.stash(bufferDir, c.noteNumber, c.note, inlineNote)
	if err != nil {
		return err
	}
	return c.batch.Set(seqKey(noteKind, c.noteNumber), encode(where, inline), nil)
}

// replayNotes fills the buffers as the last commit left them, once. After a
// crash within a spill Pebble may have the changes too, which does no harm.
func (w *Writer) replayNotes() error {
	s, set := w.store, &w.indexes
	if set.byID != nil {
		return nil
	}
	set.byID = map[indexID]*Index{}
	var note []byte
	kept := map[uint64]bool{}
	err := s.scan([]byte{noteKind}, func(key, value []byte) error {
		set.lastNote = keySeq(key)
		kept[set.lastNote] = true
		where, inline, err := decode[stashed](value)
		if err != nil {
			return err
		}
		if note, err = s.fetch(note[:0], bufferDir, set.lastNote, where, inline); err != nil {
			return err
		}
		set.noteBytes += len(note)
		return w.replayNote(note)
	})
	if err != nil {
		return err
	}
	return s.removeFiles(bufferDir, func(number uint64) bool { return !kept[number] })
}

func (w *Writer) replayNote(note []byte) error {
	const prefix = len(indexID{}) + 1
	for len(note) > prefix {
		ix, err := w.index(indexID(note))
		if err != nil {
			return err
		}
		if cleared := note[prefix-1] == 1; cleared {
			ix.recent = buffer{}
		}
		rest := decoder{data: note[prefix:]}
		changes := decoder{data: rest.sized()}
		for len(changes.data) > 0 && changes.err == nil {
			ix.recent.add(changes.sized(), changes.sized())
		}
		if err := errors.Join(rest.err, changes.err); err != nil {
			return err
		}
		ix.noted = len(ix.recent.data)
		note = rest.data
	}
	return nil
}
