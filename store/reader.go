package store

import (
	"encoding/binary"
	"errors"
	"math"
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
	// Until is the last seq that Next may read. It must be one at which a commit ended.
	Until uint64

	store *Store
	open  bool
	data  []byte
	batch event.Batch
}

// Reader returns a Reader of the events after a seq.
func (s *Store) Reader(after uint64) *Reader {
	return &Reader{store: s, After: after, Until: math.MaxUint64}
}

// Open reports whether the last batch ended within a source transaction.
func (r *Reader) Open() bool { return r.open }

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
	end := min(head.Seq, r.Until)
	if r.After >= end && (!r.open || head.Open) {
		return nil, nil
	}
	after := r.After
	r.data = shrink(r.data)
	r.batch.Records = r.batch.Records[:0]
	var begun, freed bool
	err := r.store.chunks(chunkKey(after, true), func(last uint64, h header, inline []byte) (bool, error) {
		wanted := h.Audience == Everyone || h.Audience == audience
		var size int
		if wanted {
			size = int(h.Stashed.Size)
		}
		full := size > 0 && len(r.data)+size > gatherLimit
		// A batch that has reached the end of a transaction does not start a long one.
		opens := h.Open && !r.open
		if last > end || begun && (full || opens) {
			return false, nil
		}
		if wanted {
			freed = freed || h.freed(last)
			if err := r.gather(last, h, inline, keep); err != nil {
				return false, err
			}
		}
		begun = begun || size > 0 || r.open
		r.After = last
		r.open = h.Open
		return true, nil
	})
	if now, _ := r.store.Head(); freed || after < now.Trimmed {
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
