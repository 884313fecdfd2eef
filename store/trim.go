package store

import (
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
	was := head.Trimmed
	err := s.chunks(chunkKey(was+1, false), func(c chunk) error {
		if c.last > min(seq, head.Seq) || c.Time >= before.UnixMicro() && head.Bytes() <= size {
			return errStop
		}
		head.Trimmed = c.last
		head.Freed += c.Stashed.Size
		return nil
	})
	if err != nil || head.Trimmed == was {
		return err
	}
	if err := s.commitTrim(was, head.Trimmed, head.Freed); err != nil {
		return s.explain(err)
	}
	return s.dropChunks(func(last uint64) bool { return last <= head.Trimmed })
}

func (s *Store) commitTrim(was, trimmed uint64, freed int64) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	// Readers must learn of the trim before they can miss a chunk.
	s.mu.Lock()
	s.head.Trimmed, s.head.Freed = trimmed, freed
	head := s.head
	s.mu.Unlock()

	batch := s.db.NewBatch()
	return errors.Join(
		batch.DeleteRange(chunkKey(was, true), chunkKey(trimmed, true), nil),
		batch.DeleteRange(seqKey(skipKind, was+1), seqKey(skipKind, trimmed+1), nil),
		batch.DeleteRange(seqKey(privateKind, was+1), seqKey(privateKind, trimmed+1), nil),
		batch.Set(headKey, encode(head, nil), nil),
		batch.Commit(pebble.Sync),
		batch.Close())
}

// dropChunks removes what is left of chunks once their keys are gone.
func (s *Store) dropChunks(gone func(last uint64) bool) error {
	s.mu.Lock()
	s.private = slices.DeleteFunc(slices.Clone(s.private), func(c PrivateChunk) bool { return gone(c.Last) })
	s.mu.Unlock()
	return s.removeFiles(logDir, gone)
}

// PrivateChunk is one commit's records for an audience other than Everyone.
type PrivateChunk struct {
	// Last is the seq of its last record.
	Last     uint64
	Audience Audience
	Size     int64
}

// Private returns the private chunks that the log keeps, oldest first. The caller must not change them.
func (s *Store) Private() []PrivateChunk {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.private
}

// Free drops the records of private chunks, wherever in the log they lie. A reader of
// their audience then gets ErrTrimmed, and others notice nothing.
func (s *Store) Free(chunks []PrivateChunk) (err error) {
	if len(chunks) == 0 {
		return nil
	}
	s.trimming.Lock()
	defer s.trimming.Unlock()
	batch, freed := s.db.NewBatch(), map[uint64]bool{}
	for _, c := range chunks {
		freed[c.Last] = true
		err = errors.Join(err, batch.Delete(seqKey(privateKind, c.Last), nil))
	}
	if err := errors.Join(err, batch.Commit(pebble.Sync), batch.Close()); err != nil {
		return s.explain(err)
	}
	// A crash just here leaves the files until Trim passes them.
	return s.dropChunks(func(last uint64) bool { return freed[last] })
}
