package store

import (
	"fmt"

	"golang.org/x/sys/unix"
)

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
