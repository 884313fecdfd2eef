package file

import (
	"context"
	"errors"
	"sort"
	"time"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/sinks/format"
)

const (
	// syncEvery is the longest that an event waits to be acknowledged.
	syncEvery = time.Second
	// frameSize is how much is gathered before compressing, as a frame of a
	// few events would hardly shrink.
	frameSize = 1 << 20
)

type sink struct {
	config
	out     appender
	encoder *format.Encoder
	// framer is nil for a plain file. gathered are the lines for its next frame.
	framer   framer
	gathered []byte
	// through is the last seq taken, whether gathered or appended.
	through uint64
	// syncAt is zero if everything taken is acknowledged.
	syncAt time.Time
	failed bool
}

func openSink(c config, encoder *format.Encoder, env sinks.Env) (*sink, error) {
	s := &sink{config: c, encoder: encoder, framer: c.compression.framer()}
	s.out = appender{config: c, stream: env.Stream, log: env.Log}
	if err := s.out.open(); err != nil {
		s.out.release()
		return nil, err
	}
	s.through = s.out.journal.Synced.Seq
	return s, nil
}

func (s *sink) Cursor(context.Context) (uint64, bool, error) {
	seq := s.out.journal.Synced.Seq
	return seq, seq > 0, nil
}

func (s *sink) Write(ctx context.Context, batch *event.Batch) (uint64, error) {
	messages, err := s.encoder.Encode(ctx, batch)
	if err != nil {
		return 0, err
	}
	if s.syncAt.IsZero() {
		s.syncAt = time.Now().Add(syncEvery)
	}
	return s.outcome(s.write(messages, batch.Through))
}

func (s *sink) write(messages *format.Messages, through uint64) error {
	if err := s.out.follow(); err != nil {
		return err
	}
	lines := messages.Lines
	for start := 0; ; {
		end, seq := len(lines), through
		if last, ok := s.lastToFit(messages.Ends, start); ok {
			end, seq = messages.Ends[last], messages.Records[last].Seq
		}
		if err := s.take(lines[start:end], seq); err != nil {
			return err
		}
		if err := s.rotateIfDue(); err != nil || end == len(lines) {
			return err
		}
		start = end
	}
}

// lastToFit returns the message that fills the file, of those from offset start on.
// It reports false if the rest of the batch can be written in one piece.
func (s *sink) lastToFit(ends []int, start int) (int, bool) {
	if s.maxSize == 0 || s.wholeBatches {
		return 0, false
	}
	room := s.maxSize - s.out.journal.Written.Size
	if s.framer != nil {
		room = min(s.maxSize, frameSize)
	}
	last := sort.Search(len(ends), func(i int) bool { return int64(ends[i]-start) >= max(room, 1) })
	return last, last+1 < len(ends)
}

func (s *sink) take(lines []byte, seq uint64) error {
	s.through = seq
	if s.framer == nil {
		return s.out.append(lines, seq)
	}
	s.gathered = append(s.gathered, lines...)
	if len(s.gathered) < frameSize && (s.maxSize == 0 || int64(len(s.gathered)) < s.maxSize) {
		return nil
	}
	return s.appendGathered()
}

func (s *sink) appendGathered() error {
	if s.framer == nil {
		return nil
	}
	var frame []byte
	if len(s.gathered) > 0 {
		frame = s.framer(s.gathered, nil)
	}
	s.gathered = s.gathered[:0]
	return s.out.append(frame, s.through)
}

// rotateAt is when the file is too old, or zero if it will not be.
func (s *sink) rotateAt() time.Time {
	if s.maxAge == 0 || s.out.journal.Written.Size == 0 || s.out.journal.Began.IsZero() {
		return time.Time{}
	}
	return s.out.journal.Began.Add(s.maxAge)
}

func (s *sink) rotateIfDue() error {
	full := s.maxSize > 0 && s.out.journal.Written.Size >= s.maxSize && !s.out.journal.Began.IsZero()
	if at := s.rotateAt(); !full && (at.IsZero() || time.Now().Before(at)) {
		return nil
	}
	return s.out.rotate()
}

func (s *sink) Due() time.Time {
	if at := s.rotateAt(); s.syncAt.IsZero() || !at.IsZero() && at.Before(s.syncAt) {
		return at
	}
	return s.syncAt
}

func (s *sink) Flush(context.Context) (uint64, error) {
	s.syncAt = time.Time{}
	for _, step := range []func() error{s.out.follow, s.appendGathered, s.rotateIfDue, s.out.sync} {
		if err := step(); err != nil {
			return s.outcome(err)
		}
	}
	return s.outcome(nil)
}

func (s *sink) outcome(err error) (acknowledged uint64, _ error) {
	if err != nil {
		s.failed = true
		return 0, explain(err)
	}
	return s.out.journal.Synced.Seq, nil
}

// Close keeps what was appended, as readers may have seen it. Cursor reports
// it after the next Open.
func (s *sink) Close() (err error) {
	if !s.failed {
		err = s.out.finish()
	}
	s.failed = true
	s.out.release()
	return errors.Join(explain(err), s.encoder.Close())
}
