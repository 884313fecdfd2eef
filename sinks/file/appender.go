package file

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"go.uber.org/zap"

	"github.com/pgwake/pgwake/sinks/internal/disk"
)

// writebackFrom is the size of write that is worth sending to the disk early.
const writebackFrom = 256 << 10

// appender adds bytes to a file and keeps its journal. After an error it can
// only be closed.
type appender struct {
	config
	stream  string
	log     *zap.Logger
	journal journal
	file    *os.File
	opened  fs.FileInfo
}

func (a *appender) open() error {
	if err := disk.MakeFolder(filepath.Dir(a.path)); err != nil {
		return err
	}
	if err := a.journal.open(beside(a.path, ".cursor")); err != nil {
		return err
	}
	return a.attach()
}

// follow notices that another program has moved, emptied or added to the file.
func (a *appender) follow() error {
	now, err := os.Stat(a.path)
	if err == nil && os.SameFile(now, a.opened) && now.Size() == a.journal.Written.Size {
		return nil
	}
	if err := a.finish(); err != nil {
		return err
	}
	a.release()
	return a.open()
}

// append adds data, which takes the file through seq.
func (a *appender) append(data []byte, seq uint64) error {
	j := &a.journal
	if len(data) > 0 && (j.Written.Size == 0 || j.Began.IsZero()) {
		// Rotated files are named by Began, and must sort even if the clock goes back.
		earliest := j.Began.Add(time.Millisecond)
		j.Began = time.Now().UTC()
		if j.Began.Before(earliest) {
			j.Began = earliest
		}
	}
	j.Writing = j.Written.after(data, seq)
	if err := j.save(); err != nil {
		return err
	}
	if n, err := a.file.Write(data); err != nil {
		a.takeBack(j.Written, j.Written.Size+int64(n))
		return err
	}
	if len(data) >= writebackFrom {
		disk.StartWriteback(a.file, j.Written.Size, int64(len(data)))
	}
	j.Written = j.Writing
	return j.save()
}

// takeBack cuts the file back to a mark, if it still ends at end and so nobody else
// has added to it. Where it cannot, the next attach repairs the file.
func (a *appender) takeBack(to mark, end int64) {
	if now, err := a.file.Stat(); err != nil || now.Size() != end {
		return
	}
	if a.file.Truncate(to.Size) == nil {
		a.journal.Written, a.journal.Writing = to, to
		_ = a.journal.save()
	}
}

// sync makes all that was appended durable.
func (a *appender) sync() error {
	j := &a.journal
	if j.Written == j.Synced {
		return nil
	}
	if j.Written.Size != j.Synced.Size {
		if err := a.file.Sync(); err != nil {
			// The kernel's cache still shows the bytes that it failed to store, and
			// would fool the next attach.
			a.takeBack(j.Synced, j.Written.Size)
			return err
		}
	}
	return j.commit(j.Written)
}

// finish syncs, and records that nothing more will be appended.
func (a *appender) finish() error {
	if err := a.sync(); err != nil {
		return err
	}
	a.journal.Closed = true
	return a.journal.commit(a.journal.Written)
}

// rotate gives the file its final name and starts an empty one.
func (a *appender) rotate() error {
	if err := a.finish(); err != nil {
		return err
	}
	final := rotatedName(a.path, a.journal.Began)
	if _, err := os.Lstat(final); !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot rotate %s, as %s is in the way; move that file", a.path, final)
	}
	if err := os.Rename(a.path, final); err != nil {
		return err
	}
	if err := a.file.Close(); err != nil {
		return err
	}
	return a.attach()
}

// release closes the files. All that counts has been synced, so errors do not matter.
func (a *appender) release() {
	_ = a.file.Close()
	_ = a.journal.file.Close()
}
