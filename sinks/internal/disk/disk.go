// Package disk writes files so that they last through a power cut.
package disk

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// FileMode lets other programs read a file, unless the umask narrows it.
const FileMode = 0o644

// MakeFolder is os.MkdirAll, made to last through a power cut.
func MakeFolder(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(path)
	if err := MakeFolder(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(path, 0o755); err != nil {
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
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, FileMode)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := EndLine(file); err != nil {
		return err
	}
	if _, err := io.Copy(file, lines); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	return SyncFolder(filepath.Dir(path))
}

// Replace durably gives a file new contents, which a crash leaves whole or not at all.
func Replace(path string, content []byte) error {
	staged := path + ".new"
	if err := os.Remove(staged); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := AppendLines(staged, bytes.NewReader(content)); err != nil {
		return err
	}
	if err := os.Rename(staged, path); err != nil {
		return err
	}
	return SyncFolder(filepath.Dir(path))
}

// EndLine adds a newline to a file whose last line has none.
func EndLine(file *os.File) error {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if ended, err := EndsLine(file, size); ended || err != nil {
		return err
	}
	_, err = file.WriteString("\n")
	return err
}

// EndsLine reports whether a file's first size bytes are whole lines.
func EndsLine(file *os.File, size int64) (bool, error) {
	if size == 0 {
		return true, nil
	}
	var last [1]byte
	_, err := file.ReadAt(last[:], size-1)
	return last[0] == '\n', err
}
