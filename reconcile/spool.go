package reconcile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/pgwake/pgwake/changelog"
	"github.com/pgwake/pgwake/store"
)

// spoolMemory is how much a spool holds before it moves to a file.
const spoolMemory = 8 << 20

// spool is a list of row versions that may outgrow memory.
type spool struct {
	dir     string
	count   int64
	memory  []byte
	file    *os.File
	written int64
}

func (p *Poll) newSpool() *spool { return &spool{dir: p.SpoolDir} }

func (s *spool) addKey(key []byte) error { return s.add(&changelog.Version{Key: key}) }

func (s *spool) add(v *changelog.Version) error {
	s.count++
	s.memory = binary.LittleEndian.AppendUint64(s.memory, v.Hash)
	s.memory = binary.LittleEndian.AppendUint32(s.memory, uint32(len(v.Key)))
	s.memory = binary.LittleEndian.AppendUint32(s.memory, uint32(len(v.Row)))
	s.memory = append(append(s.memory, v.Key...), v.Row...)
	if len(s.memory) < spoolMemory {
		return nil
	}
	return s.explain(s.spill())
}

func (s *spool) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "spool"); err != nil {
			return err
		}
		// Without a name, it is gone however the process ends.
		if err := os.Remove(s.file.Name()); err != nil {
			return err
		}
	}
	n, err := s.file.Write(s.memory)
	s.written += int64(n)
	s.memory = s.memory[:0]
	return err
}

// each calls visit with every version, which it borrows.
func (s *spool) each(visit func(*changelog.Version) error) error {
	var r io.Reader = bytes.NewReader(s.memory)
	if s.file != nil {
		r = io.MultiReader(bufio.NewReaderSize(io.NewSectionReader(s.file, 0, s.written), 1<<20), r)
	}
	var head [16]byte
	var body []byte
	var v changelog.Version
	for range s.count {
		_, headErr := io.ReadFull(r, head[:])
		keySize := int(binary.LittleEndian.Uint32(head[8:]))
		size := keySize + int(binary.LittleEndian.Uint32(head[12:]))
		body = slices.Grow(body[:0], size)[:size]
		if _, err := io.ReadFull(r, body); err != nil || headErr != nil {
			return s.explain(errors.Join(headErr, err))
		}
		v = changelog.Version{Key: body[:keySize], Row: body[keySize:], Hash: binary.LittleEndian.Uint64(head[:])}
		if err := visit(&v); err != nil {
			return err
		}
	}
	return nil
}

func (s *spool) explain(err error) error {
	if err == nil {
		return nil
	}
	return &store.Error{Dir: s.dir, Err: err}
}

// reset empties the spool, and frees its file.
func (s *spool) reset() {
	if s.file != nil {
		_ = s.file.Close() // its contents are not wanted
	}
	*s = spool{dir: s.dir}
}
