package stdout

import (
	"context"
	"errors"
	"io"
	"syscall"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/sinks/format"
)

// Target returns the sink that writes to out, which it never closes. If the
// reader goes away, Write returns a RefusedError that wraps syscall.EPIPE. On descriptor 1,
// Go ends the process first, unless the program ignores SIGPIPE.
func Target(spec sinks.Spec, options format.Options, out io.Writer) (sinks.Target, error) {
	open := func(_ context.Context, env sinks.Env) (sinks.Sink, error) {
		encoder, err := format.New(options, env)
		if err != nil {
			return nil, err
		}
		return New(encoder, standardOutput{out}), nil
	}
	return sinks.Target{Open: open}, spec.Read().Err()
}

type standardOutput struct{ out io.Writer }

func (s standardOutput) Write(lines []byte) (int, error) {
	n, err := s.out.Write(lines)
	if errors.Is(err, syscall.EPIPE) {
		err = sinks.Refusef("the reader of standard output has gone: %w", syscall.EPIPE)
	}
	return n, err
}

func (standardOutput) Close() error { return nil }

// New returns a sink that writes lines to out. Its Close closes encoder and out.
func New(encoder *format.Encoder, out io.WriteCloser) sinks.Sink {
	return &sink{encoder: encoder, out: out, written: make(chan error, 1)}
}

type sink struct {
	encoder *format.Encoder
	out     io.WriteCloser
	written chan error
}

func (s *sink) Write(ctx context.Context, batch *event.Batch) (uint64, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	messages, err := s.encoder.Encode(ctx, batch)
	if err != nil {
		return 0, err
	}
	// A write to a full pipe cannot be interrupted, and a pager that nobody
	// scrolls must not keep the stream from stopping.
	go func(lines []byte) {
		_, err := s.out.Write(lines)
		s.written <- err
	}(messages.Lines)
	select {
	case err := <-s.written:
		if err != nil {
			return 0, err
		}
		return batch.Through, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (s *sink) Close() error { return errors.Join(s.out.Close(), s.encoder.Close()) }
