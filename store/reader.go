package store

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/pgwake/pgwake/event"
)

// ErrTrimmed says that the events after a reader's place are no longer kept.
var ErrTrimmed = errors.New("the log no longer holds those events")

// gatherLimit is how many bytes of small chunks a Reader joins into one batch.
const gatherLimit = 2 << 20

// Reader reads the log in order, from one goroutine.
type Reader struct {
	// After is the last seq read.
	After uint64

	store *Store
	open  bool
	data  []byte
	batch event.Batch
}

// Reader returns a Reader of the events after a seq.
func (s *Store) Reader(after uint64) *Reader { return &Reader{store: s, After: after} }

// chunks calls each with the chunks from a key on, until it returns false.
func (s *Store) chunks(from []byte, each func(last uint64, h header, inline []byte) (bool, error)) error {
	it, err := s.db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: []byte{'l' + 1}})
	if err != nil {
		return s.explain(err)
	}
	more := true
	for it.First(); it.Valid() && more && err == nil; it.Next() {
		var h header
		if _, err = binary.Decode(it.Value(), binary.BigEndian, &h); err == nil {
			more, err = each(lastSeq(it.Key()), h, it.Value()[headerSize:])
		}
	}
	return s.explain(errors.Join(err, it.Close()))
}

// Next returns the next records that are for Everyone or for audience, and
// that keep accepts, or nil at the end of the log. The batch is valid until the
// next call.
func (r *Reader) Next(audience Audience, keep func(*event.Record, Audience) bool) (*event.Batch, error) {
	// Pebble shows a commit a moment before it is durable; the head does not.
	head, _ := r.store.Head()
	if r.After >= head.Seq && (!r.open || head.Open) {
		return nil, nil
	}
	from, after := chunkKey(r.After, true), r.After
	r.data, r.batch.Records = shrink(r.data), r.batch.Records[:0]
	first := true
	err := r.store.chunks(from, func(last uint64, h header, inline []byte) (bool, error) {
		// A batch that has reached the end of a transaction does not start a long one.
		if last > head.Seq || !first && (len(r.data)+int(h.Stashed.Size) > gatherLimit && h.Stashed.Size > 0 || h.Open && !r.open) {
			return false, nil
		}
		if h.Audience == Everyone || h.Audience == audience {
			if err := r.gather(last, h, inline, keep); err != nil {
				return false, err
			}
		}
		r.After, r.open, first = last, h.Open, first && h.Stashed.Size == 0 && !r.open
		return true, nil
	})
	if now, _ := r.store.Head(); after < now.Trimmed {
		return nil, ErrTrimmed
	}
	if r.After >= head.Seq && !head.Open {
		r.open = false // its closing chunk may have been trimmed
	}
	r.batch.Through, r.batch.Open, r.batch.More = r.After, r.open, r.After < head.Seq
	return &r.batch, err
}

func (r *Reader) gather(last uint64, h header, inline []byte, keep func(*event.Record, Audience) bool) (err error) {
	start, kept := len(r.data), len(r.batch.Records)
	r.data, err = r.store.fetch(r.data, r.store.chunkPath(last), h.Stashed, inline)
	if err != nil {
		return err
	}
	records, err := r.store.decodeChunk(r.batch.Records, h.First, r.data[start:])
	for i := kept; i < len(records); i++ {
		if records[i].Seq > r.After && keep(&records[i], h.Audience) {
			if kept != i {
				records[kept] = records[i]
			}
			kept++
		}
	}
	r.batch.Records = records[:kept]
	return err
}

// LoggedAt returns when the first kept event after seq was logged, or the zero time.
func (s *Store) LoggedAt(after uint64) (at time.Time, err error) {
	err = s.chunks(chunkKey(after+1, false), func(_ uint64, h header, _ []byte) (bool, error) {
		at = time.UnixMicro(h.Time)
		return false, nil
	})
	return at, err
}

// LoggedBefore returns the last seq that was logged before a time.
func (s *Store) LoggedBefore(t time.Time) (uint64, error) {
	head, _ := s.Head()
	seq := head.Trimmed
	err := s.chunks(chunkKey(seq+1, false), func(last uint64, h header, _ []byte) (bool, error) {
		if h.Time >= t.UnixMicro() {
			return false, nil
		}
		seq = last
		return true, nil
	})
	return seq, err
}

// Trim drops the oldest events, up to seq at most, while they were logged
// before a time or the log is larger than size.
func (s *Store) Trim(seq uint64, before time.Time, size int64) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	head, _ := s.Head()
	was := head.Trimmed
	err := s.chunks(chunkKey(was+1, false), func(last uint64, h header, _ []byte) (bool, error) {
		if last > seq || h.Time >= before.UnixMicro() && head.Bytes() <= size {
			return false, nil
		}
		head.Trimmed, head.Freed = last, head.Freed+h.Stashed.Size
		return true, nil
	})
	if err != nil || head.Trimmed == was {
		return err
	}
	// Readers must learn of the trim before they can miss a chunk.
	s.mu.Lock()
	s.head = head
	s.mu.Unlock()
	batch := s.db.NewBatch()
	err = errors.Join(batch.DeleteRange(chunkKey(was, true), chunkKey(head.Trimmed, true), nil),
		batch.DeleteRange(skipKey(was+1), skipKey(head.Trimmed+1), nil), s.stageHead(batch, head), batch.Commit(pebble.Sync), batch.Close())
	if err != nil {
		return s.explain(err)
	}
	return s.removeStrayChunks()
}
