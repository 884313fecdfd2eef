package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/pgwake/pgwake/parse"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/sinks/format"
	"github.com/pgwake/pgwake/sinks/stdout"
)

type config struct {
	path        string
	format      format.Options
	compression compression
	// maxSize and maxAge are zero if the file is not rotated by them.
	maxSize      int64
	maxAge       time.Duration
	wholeBatches bool
}

// Target returns the sink for file:PATH. With wholeBatches, rotation never
// splits a batch, so that a crash leaves all of it or none.
func Target(spec sinks.Spec, encoding format.Options, wholeBatches bool) (sinks.Target, error) {
	if err := checkName(spec.Path()); err != nil {
		return sinks.Target{}, fmt.Errorf("sink %s %w", spec.ID(), err)
	}
	path, err := filepath.Abs(spec.Path())
	if err != nil {
		return sinks.Target{}, err
	}
	c := config{path: path, format: encoding, wholeBatches: wholeBatches}
	options := spec.Read()
	c.compression = compression(options.Choice("compress", string(compressionOf(path)),
		string(plain), string(gzipped), string(zstded)))
	c.readRotation(options)
	return sinks.Target{Open: c.open}, options.Err()
}

func (c *config) readRotation(options *sinks.Options) {
	const must = "a size, a duration or both, such as 100MB, 1h or 100MB,1h"
	// As a list, 1,5h would be one byte and five hours.
	if parse.SplitsNumber(options.String("rotate", "")) {
		options.Invalid("rotate", must+", "+parse.OneNumber)
	}
	for _, limit := range options.List("rotate") {
		age, notAge := parse.PositiveDuration(limit)
		size, notSize := parse.Size(limit)
		// Durations come first, so 10m is ten minutes and 10MB is a size.
		switch {
		case notAge == nil && c.maxAge == 0:
			c.maxAge = age
		case notAge != nil && notSize == nil && c.maxSize == 0:
			c.maxSize = size
		default:
			options.Invalid("rotate", must)
		}
	}
}

func (c config) open(_ context.Context, env sinks.Env) (sinks.Sink, error) {
	encoder, err := format.New(c.format, env)
	if err != nil {
		return nil, err
	}
	var opened sinks.Sink
	if info, statErr := os.Stat(c.path); statErr == nil && !isOrdinary(c.path, info) {
		opened, err = c.openPipe(encoder, info)
	} else {
		opened, err = openSink(c, encoder, env)
	}
	if err != nil {
		return nil, explain(err)
	}
	return opened, nil
}

// isOrdinary reports whether a file can have a journal beside it. An
// inherited descriptor cannot, even if it leads to a regular file.
func isOrdinary(path string, info fs.FileInfo) bool {
	folder := filepath.Dir(path)
	return info.Mode().IsRegular() && folder != "/dev" && folder != "/dev/fd" && folder != "/proc/self/fd"
}

// openPipe opens a FIFO or a device, which gets events as standard output does.
func (c config) openPipe(encoder *format.Encoder, info fs.FileInfo) (sinks.Sink, error) {
	if c.compression != plain || c.maxSize > 0 || c.maxAge > 0 {
		return nil, sinks.Refusef("%s is not a regular file; leave out rotate and compress", c.path)
	}
	flag := os.O_WRONLY | os.O_APPEND
	if info.Mode()&fs.ModeNamedPipe != 0 {
		// Otherwise opening waits for a reader, and cannot be interrupted.
		flag |= syscall.O_NONBLOCK
	}
	pipe, err := os.OpenFile(c.path, flag, 0)
	if errors.Is(err, syscall.ENXIO) {
		return nil, fmt.Errorf("nothing is reading %s; start its reader", c.path)
	}
	if err != nil {
		return nil, err
	}
	return stdout.New(encoder, pipe), nil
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
		return sinks.Refusef("%w; name a file in a folder that this user may write to", err)
	}
	return err
}
