package store

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"go.uber.org/zap"
)

// Error is a failure of the state folder, which trying again will not fix.
type Error struct {
	Dir string
	Err error
}

func (e *Error) Unwrap() error { return e.Err }

func (e *Error) Error() string {
	switch {
	case errors.Is(e.Err, syscall.ENOSPC), errors.Is(e.Err, syscall.EDQUOT):
		return fmt.Sprintf("the disk that holds %s is full; free some space, or lower Options.MaxLog or Options.Retain, and start again: nothing is lost", e.Dir)
	case errors.Is(e.Err, syscall.EFBIG), errors.Is(e.Err, syscall.EMFILE), errors.Is(e.Err, syscall.ENFILE):
		return fmt.Sprintf("cannot use the state folder: %v; raise that limit (see ulimit) and start again: nothing is lost", e.Err)
	case errors.Is(e.Err, fs.ErrPermission), errors.Is(e.Err, syscall.EROFS):
		return fmt.Sprintf("cannot use the state folder: %v; run as its owner, or choose another Options.StateDir", e.Err)
	}
	return fmt.Sprintf("the state folder %s is damaged (%.200v); move it away and start again with Options.Reset: "+
		"a Postgres sink then gets only the differences, and other sinks the current rows", e.Dir, e.Err)
}

func (f folder) explain(err error) error {
	if _, done := errors.AsType[*Error](err); done || err == nil {
		return err
	}
	return &Error{f.dir, err}
}

// headroom is what Pebble may need to flush and compact. It cannot recover
// from a failed write, so the store stops while there is still this much.
const headroom = 32 << 20

func (f folder) checkSpace(needed int) error {
	usage, err := f.fs.GetDiskUsage(f.dir)
	if err == nil && usage.AvailBytes < uint64(needed)+headroom {
		return f.explain(syscall.ENOSPC)
	}
	return nil // a file system that does not say is taken to have room
}

type pebbleLogger struct {
	log    *zap.Logger
	folder folder
}

func (l pebbleLogger) Infof(string, ...any) {}

func (l pebbleLogger) Errorf(format string, args ...any) { l.log.Sugar().Errorf(format, args...) }

// Fatalf must not return: Pebble calls it when it could not write its own log.
func (l pebbleLogger) Fatalf(format string, args ...any) {
	cause := fmt.Errorf(format, args...)
	for _, arg := range args {
		if err, ok := arg.(error); ok {
			cause = err
		}
	}
	l.log.Fatal(l.folder.explain(cause).Error())
}
