package store

import (
	"encoding/binary"
	"errors"

	"github.com/cockroachdb/pebble/v2"
)

// A note is what one commit added to the indexes' buffers. For each index it
// has the ID, a byte that says whether it was cleared, and the sized changes.
const noteKind = 'j'

// inlineNote is the largest note that lies in Pebble. Only images make larger ones.
const inlineNote = 1 << 20

func noteKey(number uint64) []byte { return binary.BigEndian.AppendUint64([]byte{noteKind}, number) }

func (s *Store) notePath(number uint64) string { return s.numbered(s.bufferDir(), number) }

// stageIndexes adds the indexes' changes, and their row counts, to the commit.
func (w *Writer) stageIndexes() (err error) {
	c := w.next
	note := c.note
	for _, ix := range w.indexes {
		if changes := ix.recent.data[ix.noted:]; ix.cleared {
			note = appendSized(append(append(note, ix.id[:]...), 1), changes)
		} else if len(changes) > 0 {
			note = appendSized(append(append(note, ix.id[:]...), 0), changes)
		}
		ix.noted, ix.cleared = len(ix.recent.data), false
		if ix.Rows != ix.storedRows {
			ix.storedRows = ix.Rows
			err = errors.Join(err, stageRows(c.batch, ix.id.table(), ix.Rows))
		}
	}
	if w.unnoted = 0; len(note) > 0 {
		w.notes, w.noted = w.notes+1, w.noted+len(note)
		c.note, c.number = note, w.notes
	}
	return err
}

func stageRows(batch *pebble.Batch, table uint32, rows int64) error {
	if rows == 0 {
		return batch.Delete(idKey('n', table), nil)
	}
	return batch.Set(idKey('n', table), binary.AppendVarint(nil, rows), nil)
}

func (s *Store) stageNote(c *commit) error {
	if len(c.note) == 0 {
		return nil
	}
	header, inline, err := s.stash(s.notePath(c.number), c.note, inlineNote)
	if err != nil {
		return err
	}
	value, err := binary.Append(nil, binary.BigEndian, header)
	return errors.Join(err, c.batch.Set(noteKey(c.number), append(value, inline...), nil))
}

// replayNotes fills the buffers as the last commit left them, once. After a
// crash within a spill Pebble may have the changes too, which does no harm.
func (w *Writer) replayNotes() error {
	if w.indexes != nil {
		return nil
	}
	w.indexes = map[indexID]*Index{}
	s := w.store
	it, err := s.db.NewIter(&pebble.IterOptions{LowerBound: []byte{noteKind}, UpperBound: []byte{noteKind + 1}})
	if err != nil {
		return s.explain(err)
	}
	var note []byte
	kept := map[uint64]bool{}
	for it.First(); it.Valid() && err == nil; it.Next() {
		var header stashed
		var size int
		w.notes = binary.BigEndian.Uint64(it.Key()[1:])
		kept[w.notes] = true
		if size, err = binary.Decode(it.Value(), binary.BigEndian, &header); err == nil {
			note, err = s.fetch(note[:0], s.notePath(w.notes), header, it.Value()[size:])
		}
		if w.noted += len(note); err == nil {
			err = w.replayNote(note)
		}
	}
	if err := errors.Join(err, it.Close()); err != nil {
		return s.explain(err)
	}
	return s.removeFiles(s.bufferDir(), func(number uint64) bool { return !kept[number] })
}

func (w *Writer) replayNote(note []byte) error {
	const head = len(indexID{}) + 1
	for len(note) > head {
		ix, err := w.index(indexID(note))
		if err != nil {
			return err
		}
		if note[head-1] == 1 {
			ix.recent = buffer{}
		}
		part := chunkDecoder{data: note[head:]}
		changes := chunkDecoder{data: part.sized()}
		for len(changes.data) > 0 && changes.err == nil {
			ix.recent.add(changes.sized(), changes.sized())
		}
		if err := errors.Join(part.err, changes.err); err != nil {
			return err
		}
		ix.noted, note = len(ix.recent.data), part.data
	}
	return nil
}
