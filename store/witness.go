package store

// Pebble takes damage at the end of its write-ahead log, or of its manifest, for
// a write that a crash cut short, and opens without the commits that follow. So
// the log's last seq is also kept outside Pebble, in the witness. That is written
// after each commit and never synced: it may lag, but is ahead only if commits
// were lost.

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/zeebo/xxh3"
)

const witnessName = "last-seq"

func witnessOf(seq uint64) []byte {
	text := binary.BigEndian.AppendUint64(nil, seq)
	return binary.BigEndian.AppendUint64(text, xxh3.Hash(text))
}

// openWitness returns an error if the witness has seen the log go further.
func (s *Store) openWitness() (err error) {
	s.witness, err = s.fs.OpenReadWrite(s.path(witnessName), vfs.WriteCategoryUnspecified)
	if err != nil {
		return s.explain(err)
	}
	found := witnessOf(0)
	if _, err = s.witness.ReadAt(found, 0); errors.Is(err, io.EOF) {
		err = nil
	}
	seq := binary.BigEndian.Uint64(found)
	if whole := string(found) == string(witnessOf(seq)); whole && seq > s.head.Seq {
		err = fmt.Errorf("its log had reached seq %d, and now ends at %d", seq, s.head.Seq)
	}
	if err != nil {
		return s.explain(errors.Join(err, s.witness.Close()))
	}
	return nil
}

func (s *Store) tellWitness(seq uint64) error {
	_, err := s.witness.WriteAt(witnessOf(seq), 0)
	return err
}
