package remote

import (
	"errors"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/sinks/format"
)

// growAfter is how many sends must succeed before a larger one is tried.
const growAfter = 64

// PayloadError says that the destination turned a send away for its size or its
// contents, and so might take a part of it.
type PayloadError struct{ Err error }

func (e *PayloadError) Error() string { return e.Err.Error() }

// Splitter cuts batches into sends. After a PayloadError it halves their size,
// until they are taken or the event at fault stands alone.
type Splitter struct {
	// MaxMessages and MaxBytes bound a send, but for one of a single event.
	MaxMessages, MaxBytes int
	// AloneFrom, if not zero, is the size of message that is sent by itself.
	AloneFrom int

	// reduction is how far MaxBytes is lowered for now.
	reduction int
	// successes counts the sends since the size last changed.
	successes int
}

// Send calls send for each run of messages in turn, and returns as Sink.Write does.
func (s *Splitter) Send(batch *event.Batch, messages *format.Messages, send func(from, to int) error) (uint64, error) {
	for from := 0; from < len(messages.Ends); {
		to, size := s.next(messages, from)
		first := messages.Records[from]
		err := send(from, to)
		payload, isPayload := errors.AsType[*PayloadError](err)
		switch {
		case err == nil:
			from = to
			s.successes++
			if s.successes >= growAfter {
				s.resize(2 * (s.MaxBytes - s.reduction))
			}
		case !isPayload:
			return first.Seq - 1, err
		case to-from == 1:
			s.resize(s.MaxBytes)
			return first.Seq - 1, sinks.Reject(batch.Stream, first, payload.Err)
		default:
			s.resize(size / 2)
		}
	}
	return batch.Through, nil
}

// next returns the end and the size of the run that starts at from.
func (s *Splitter) next(messages *format.Messages, from int) (to, size int) {
	for to = from; to < len(messages.Ends) && to-from < s.MaxMessages; to++ {
		length := len(messages.At(to)) + 1
		alone := s.AloneFrom > 0 && length >= s.AloneFrom
		if to > from && (alone || size+length > s.MaxBytes-s.reduction) {
			break
		}
		size += length
		if alone {
			return to + 1, size
		}
	}
	return to, size
}

func (s *Splitter) resize(bytes int) {
	s.reduction = max(0, s.MaxBytes-bytes)
	s.successes = 0
}
