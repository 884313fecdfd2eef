package store

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/pgwake/pgwake/event"
)

// commit is what becomes durable in one step.
type commit struct {
	batch    *pebble.Batch
	chunk    []byte
	records  uint64
	audience Audience
	open     bool
	shapes   []*event.Shape
	note     []byte
	number   uint64
	// urgent says that the Writer, or its caller, cannot go on before it is written.
	urgent bool
}

func (c *commit) private() bool { return c.audience != Everyone && c.records > 0 }

func (c *commit) reset() {
	c.batch.Reset()
	*c = commit{batch: c.batch, chunk: shrink(c.chunk), note: shrink(c.note)}
}

// shrink empties a buffer, and lets it go if one huge row has stretched it.
func shrink(buffer []byte) []byte {
	if cap(buffer) > 16<<20 {
		return nil
	}
	return buffer[:0]
}

func (s *Store) write(c *commit) error {
	if err := s.stageNote(c); err != nil {
		return err
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	head, err := s.stageChunk(c)
	if err == nil {
		err = s.stageHead(c.batch, head)
	}
	if err == nil {
		awaitClock(head.Seq)
		err = c.batch.Commit(pebble.Sync)
	}
	if err == nil && c.records > 0 {
		err = s.tellWitness(head.Seq)
	}
	if err != nil {
		return err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, shape := range c.shapes {
		s.shapes[shape.ID] = shape
	}
	if c.private() {
		s.private = append(s.private, PrivateChunk{head.Seq, c.audience, int64(len(c.chunk))})
	}
	if head != s.head {
		s.head = head
		close(s.grown)
		s.grown = make(chan struct{})
	}
	return nil
}

func (s *Store) stageChunk(c *commit) (Head, error) {
	s.mu.Lock()
	head, reserved := s.head, s.reserved
	s.mu.Unlock()
	closing := c.records == 0
	if closing && (c.open || !head.Open) {
		return head, nil
	}
	h := header{First: head.Seq + 1, Time: time.Now().UnixMicro(), Audience: c.audience, Open: c.open}
	if !closing && reserved > head.Seq {
		h.First = reserved + 1
		if err := c.batch.Set(skipKey(h.First), binary.BigEndian.AppendUint64(nil, head.Seq), nil); err != nil {
			return head, err
		}
	}
	head.Seq = h.First + c.records - 1
	head.Open = c.open
	if !c.private() {
		head.Written += int64(len(c.chunk))
	} else if err := c.batch.Set(privateKey(head.Seq), encode(PrivateChunk{head.Seq, c.audience, int64(len(c.chunk))}), nil); err != nil {
		return head, err
	}
	var inline []byte
	var err error
	if h.Stashed, inline, err = s.stash(s.chunkPath(head.Seq), c.chunk, inlineLimit); err != nil {
		return head, err
	}
	value, err := binary.Append(make([]byte, 0, headerSize+len(inline)), binary.BigEndian, h)
	return head, errors.Join(err, c.batch.Set(chunkKey(head.Seq, closing), append(value, inline...), nil))
}

func (s *Store) stageHead(batch *pebble.Batch, head Head) error {
	value, err := binary.Append(nil, binary.BigEndian, head)
	return errors.Join(err, batch.Set(headKey, value, nil))
}
