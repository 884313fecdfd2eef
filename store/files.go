package store

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/zeebo/xxh3"
)

// inlineLimit is the largest chunk that lies in Pebble. A file costs two more
// syncs, which would show in the latency of small commits.
const inlineLimit = 128 << 10

func (s *Store) logDir() string    { return s.fs.PathJoin(s.dir, "log") }
func (s *Store) bufferDir() string { return s.fs.PathJoin(s.dir, "buffer") }

func (s *Store) chunkPath(last uint64) string { return s.numbered(s.logDir(), last) }

func (s *Store) numbered(dir string, number uint64) string {
	return s.fs.PathJoin(dir, fmt.Sprintf("%020d", number))
}

// stashed describes bytes that follow it in Pebble, or lie in a file.
type stashed struct {
	Size int64
	// Checksum covers a file; Pebble checks the others.
	Checksum uint64
	InFile   bool
}

// stash writes data that is larger than limit to a file, and returns it otherwise.
func (s *Store) stash(path string, data []byte, limit int) (_ stashed, inline []byte, err error) {
	if len(data) <= limit {
		return stashed{Size: int64(len(data))}, data, nil
	}
	file, err := s.fs.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return stashed{}, nil, err
	}
	header := stashed{Size: int64(len(data)), Checksum: xxh3.Hash(data), InFile: true}
	if _, err = file.Write(data); err == nil {
		err = file.SyncData()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return stashed{}, nil, err
	}
	return header, nil, s.syncFolder(s.fs.PathDir(path))
}

// fetch appends what stash was given.
func (s *Store) fetch(dst []byte, path string, header stashed, inline []byte) ([]byte, error) {
	if !header.InFile {
		return append(dst, inline...), nil
	}
	file, err := s.fs.Open(path)
	if err != nil {
		return dst, err
	}
	start := len(dst)
	dst = slices.Grow(dst, int(header.Size))[:start+int(header.Size)]
	if _, err = io.ReadFull(file, dst[start:]); err == nil && xxh3.Hash(dst[start:]) != header.Checksum {
		err = fmt.Errorf("%s fails its checksum", path)
	}
	return dst, errors.Join(err, file.Close())
}

func (s *Store) syncFolder(path string) error {
	folder, err := s.fs.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func (s *Store) removeFiles(dir string, unwanted func(number uint64) bool) error {
	names, err := s.fs.List(dir)
	for _, name := range names {
		if number, notOurs := strconv.ParseUint(name, 10, 64); notOurs == nil && unwanted(number) {
			err = errors.Join(err, s.fs.Remove(s.fs.PathJoin(dir, name)))
		}
	}
	return s.explain(err)
}
