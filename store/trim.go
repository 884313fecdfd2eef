package store

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// Trim drops the oldest events, up to seq at most, while they were logged
// before a time or the log is larger than size.
func (s *Store) Trim(seq uint64, before time.Time, size int64) error {
	s.trimming.Lock()
	defer s.trimming.Unlock()
	head, _ := s.Head()
	private, was := s.Private(), head.Trimmed
	err := s.chunks(chunkKey(was+1, false), func(last uint64, h header, _ []byte) (bool, error) {
		if last > min(seq, head.Seq) || h.Time >= before.UnixMicro() && head.Bytes() <= size {
			return false, nil
		}
		head.Trimmed = last
		// The header's audience does not tell: earlier formats counted private chunks too.
		if len(private) > 0 && private[0].Last == last {
			private = private[1:]
		} else {
			head.Freed += h.Stashed.Size
		}
		return true, nil
	})
	if err != nil || head.Trimmed == was {
		return err
	}
	if err := s.commitTrim(was, head.Trimmed, head.Freed); err != nil {
		return s.explain(err)
	}
	return s.removeFiles(s.logDir(), func(last uint64) bool { return last <= head.Trimmed })
}

func (s *Store) commitTrim(was, trimmed uint64, freed int64) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	// Readers must learn of the trim before they can miss a chunk.
	s.mu.Lock()
	s.head.Trimmed = trimmed
	s.head.Freed = freed
	head := s.head
	s.mu.Unlock()
	s.unlist(func(c PrivateChunk) bool { return c.Last <= trimmed })

	batch := s.db.NewBatch()
	return errors.Join(
		batch.DeleteRange(chunkKey(was, true), chunkKey(trimmed, true), nil),
		batch.DeleteRange(skipKey(was+1), skipKey(trimmed+1), nil),
		batch.DeleteRange(privateKey(was+1), privateKey(trimmed+1), nil),
		batch.Set(headKey, encode(head), nil),
		batch.Commit(pebble.Sync),
		batch.Close())
}

// PrivateChunk is one commit's records for an audience other than Everyone.
type PrivateChunk struct {
	// Last is the seq of its last record.
	Last     uint64
	Audience Audience
	Size     int64
}

func privateKey(last uint64) []byte { return binary.BigEndian.AppendUint64([]byte{'p'}, last) }

// Private returns the private chunks that the log keeps, oldest first. The caller must not change them.
func (s *Store) Private() []PrivateChunk {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.private
}

func (s *Store) loadPrivate() error {
	it, err := s.db.NewIter(&pebble.IterOptions{LowerBound: []byte{'p'}, UpperBound: []byte{'p' + 1}})
	if err != nil {
		return s.explain(err)
	}
	for it.First(); it.Valid() && err == nil; it.Next() {
		var c PrivateChunk
		_, err = binary.Decode(it.Value(), binary.BigEndian, &c)
		s.private = append(s.private, c)
	}
	return s.explain(errors.Join(err, it.Close()))
}

func (s *Store) unlist(gone func(PrivateChunk) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.private = slices.DeleteFunc(slices.Clone(s.private), gone)
}

// Free drops the records of private chunks, wherever in the log they lie. Their headers
// stay, so other readers notice nothing, and one of their audience gets ErrTrimmed.
func (s *Store) Free(chunks []PrivateChunk) error {
	if len(chunks) == 0 {
		return nil
	}
	s.trimming.Lock()
	defer s.trimming.Unlock()
	headers, listings := s.db.NewBatch(), s.db.NewBatch()
	defer headers.Close()
	defer listings.Close()
	freed := map[uint64]bool{}
	for _, c := range chunks {
		freed[c.Last] = true
		err := s.chunks(chunkKey(c.Last, false), func(last uint64, h header, _ []byte) (bool, error) {
			if last != c.Last {
				return false, nil // it has been trimmed
			}
			h.Stashed = stashed{}
			return false, errors.Join(headers.Set(chunkKey(last, false), encode(h), nil), listings.Delete(privateKey(last), nil))
		})
		if err != nil {
			return err
		}
	}
	// In this order, a crash leaves the chunks listed, to be freed again, and never a file that nothing knows of.
	if err := headers.Commit(pebble.Sync); err != nil {
		return s.explain(err)
	}
	if err := s.removeFiles(s.logDir(), func(last uint64) bool { return freed[last] }); err != nil {
		return err
	}
	s.unlist(func(c PrivateChunk) bool { return freed[c.Last] })
	return s.explain(listings.Commit(pebble.NoSync))
}
