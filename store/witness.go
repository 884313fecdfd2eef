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
	"golang.org/x/sys/unix"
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

// seal is the witness as the file system knows it. No copy of a file has the
// same inode and change time, though a snapshot of its whole volume does.
type seal struct {
	Witness string `json:"witness"`
}

const sealDocument = "seal"

func (s *Store) presentSeal() (seal, error) {
	var stat unix.Stat_t
	err := unix.Stat(s.path(witnessName), &stat)
	return seal{fmt.Sprint(stat.Ino, stat.Ctim)}, s.explain(err)
}

// Seal notes that the folder is the stream's true state, until more is logged.
func (s *Store) Seal() error {
	present, err := s.presentSeal()
	if err != nil {
		return err
	}
	return Save(s, sealDocument, &present, false)
}

// Sealed reports whether this is the very folder that Seal was last called on.
func (s *Store) Sealed() (bool, error) {
	seals, err := Load[seal](s, sealDocument)
	if err != nil || len(seals) == 0 {
		return false, err
	}
	present, err := s.presentSeal()
	return present == *seals[0], err
}
