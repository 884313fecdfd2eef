package file

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/pgwake/pgwake/sinks"
)

// Files are for other programs to read; the umask narrows these.
const (
	fileMode   = 0o644
	folderMode = 0o755
)

// beside names one of the sink's own files. They are hidden so that a
// consumer's wildcard does not match them.
func beside(path, suffix string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+suffix)
}

// openLocked opens or creates a file that no other sink has open.
func openLocked(path string, flag int) (*os.File, error) {
	file, err := os.OpenFile(path, flag|os.O_CREATE, fileMode)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = &sinks.RefusedError{Err: fmt.Errorf("another sink or process has locked %s; give each its own file", path)}
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// MakeFolder is os.MkdirAll, made to last through a power cut.
func MakeFolder(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(path)
	if err := MakeFolder(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(path, folderMode); err != nil {
		return err
	}
	return SyncFolder(parent)
}

// SyncFolder makes the names in a folder last through a power cut.
func SyncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	// Some network and FUSE file systems cannot sync a folder.
	if err := folder.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// AppendLines durably adds whole lines to a file that others may also append
// to. It makes the file and its folder if need be.
func AppendLines(path string, lines io.Reader) error {
	if err := MakeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, fileMode)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := endLine(file); err != nil {
		return err
	}
	if _, err := io.Copy(file, lines); err != nil {
		return err
	}
	if err := syncData(file); err != nil {
		return err
	}
	return SyncFolder(filepath.Dir(path))
}

// Replace durably gives a file new contents, which a crash leaves whole or not at all.
func Replace(path string, line []byte) error {
	staged := path + ".new"
	if err := os.Remove(staged); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := AppendLines(staged, bytes.NewReader(line)); err != nil {
		return err
	}
	if err := os.Rename(staged, path); err != nil {
		return err
	}
	return SyncFolder(filepath.Dir(path))
}

// endLine adds a newline to a file whose last line has none.
func endLine(file *os.File) error {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if ended, err := endsLine(file, size); ended || err != nil {
		return err
	}
	_, err = file.WriteString("\n")
	return err
}

func endsLine(file *os.File, size int64) (bool, error) {
	last, err := readTail(file, size)
	return len(last) == 0 || last[len(last)-1] == '\n', err
}

func readTail(file *os.File, size int64) ([]byte, error) {
	tail := make([]byte, min(size, tailSize))
	_, err := file.ReadAt(tail, size-int64(len(tail)))
	return tail, err
}

// hasBytes reports whether the file's bytes from start to end have this checksum.
func hasBytes(file *os.File, start, end int64, sum uint32) (bool, error) {
	hash := crc32.New(castagnoli)
	read, err := io.Copy(hash, io.NewSectionReader(file, start, end-start))
	return read == end-start && hash.Sum32() == sum, err
}

// explain adds the fix to an error from the file system.
func explain(err error) error {
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("%w; free some space, and delivery goes on with nothing lost", err)
	case errors.Is(err, syscall.EFBIG):
		return fmt.Errorf("%w; add #rotate=1GB to the sink, or move the file away", err)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS), errors.Is(err, syscall.EISDIR),
		errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.ENAMETOOLONG):
		return &sinks.RefusedError{Err: fmt.Errorf("%w; name a file in a folder that this user may write to", err)}
	}
	return err
}
