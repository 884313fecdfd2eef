package store

// An old copy of a state folder cannot know which seqs were given out after it
// was made, and nothing in it shows that it is old. So seq goes by the clock:
// it leaps to the present microsecond whenever a stream is taken up again, and
// never runs ahead of it. Each skip is recorded, so that events can still be
// counted, and a seq from another copy is known for one.

import (
	"encoding/binary"
	"time"
)

// clockSeq stays exact in a double until the year 2255.
func clockSeq() uint64 { return uint64(time.Now().UnixMicro()) }

// Leap makes later events come after all that any copy of this store has logged.
func (s *Store) Leap() { s.Reserve(clockSeq()) }

// Reserve makes sure that later events come after seq, which a sink has seen
// from another copy of this store. It holds only until the store is closed.
func (s *Store) Reserve(seq uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reserved = max(s.reserved, seq)
}

// awaitClock holds back a commit that would give out more than a seq a
// microsecond. It does not wait for a clock that was set back.
func awaitClock(last uint64) {
	now := clockSeq()
	if last > now && last-now < uint64(time.Second.Microseconds()) {
		time.Sleep(time.Duration(last-now) * time.Microsecond)
	}
}

// Count returns how many of the log's events lie above after, and up to through.
func (s *Store) Count(after, through uint64) (uint64, error) {
	head, _ := s.Head()
	after, through = max(after, head.Trimmed), min(through, head.Seq)
	if after >= through {
		return 0, nil
	}
	count := through - after
	err := s.scan(seqKey(skipKind, after+1), func(key, before []byte) error {
		from := max(after, binary.BigEndian.Uint64(before))
		if from >= through {
			return errStop
		}
		count -= min(through, keySeq(key)-1) - from
		return nil
	})
	return count, err
}

// Lacks reports whether this store has never logged a seq. Of one that is trimmed it cannot tell.
func (s *Store) Lacks(seq uint64) (bool, error) {
	if head, _ := s.Head(); seq <= head.Trimmed {
		return false, nil
	}
	count, err := s.Count(seq-1, seq)
	return count == 0, err
}
