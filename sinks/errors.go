package sinks

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pgwake/pgwake/event"
)

// RefusedError is a failure that a retry cannot fix, such as a wrong password. It
// ends a sync at once, and a running stream tries again at long intervals. The
// sink's events are kept.
type RefusedError struct{ Err error }

// Refusef returns a [RefusedError] for what fmt.Errorf would return.
func Refusef(format string, args ...any) error {
	return &RefusedError{Err: fmt.Errorf(format, args...)}
}

func (e *RefusedError) Error() string { return e.Err.Error() }
func (e *RefusedError) Unwrap() error { return e.Err }

// BusyError is a failure whose destination said when to try again. The stream
// waits for After before it does.
type BusyError struct {
	Err   error
	After time.Duration
}

func (e *BusyError) Error() string { return e.Err.Error() }
func (e *BusyError) Unwrap() error { return e.Err }

// ErrOusted says that another stream has taken over the destination. A running
// stream does not retry it, or the two would take the destination from each other in turn.
var ErrOusted = errors.New("another pgwake has taken over this destination under the same Options.Name")

// maxKeyText keeps a log line about a row to one readable line.
const maxKeyText = 200

// RejectedError says that the destination will never take one event, though
// it may take others. A sink that returns one has delivered all that came
// before the event, and can be written to again.
type RejectedError struct {
	// Seq is the event's seq.
	Seq uint64
	// Event names the event and its table.
	Event string
	// Key is the row's key as JSON, masked as in the event. It is for the log
	// alone: the error's text is stored, and served over HTTP.
	Key string
	Err error
}

// Reject returns the error for a record that the destination will never take: a
// [RefusedError] that wraps a [RejectedError]. stream is [event.Batch.Stream].
func Reject(stream string, record *event.Record, cause error) error {
	return &RefusedError{Err: &RejectedError{Seq: record.Seq, Event: Describe(stream, record), Key: keyText(record), Err: cause}}
}

// Describe names an event for an error, without any value of its row.
func Describe(stream string, record *event.Record) string {
	return fmt.Sprintf("event %s-%d (%s of %s)", stream, record.Seq, record.Op, record.Shape)
}

func keyText(record *event.Record) string {
	key := string(new(event.Renderer).AppendKey(nil, record))
	if len(key) > maxKeyText {
		return strings.ToValidUTF8(key[:maxKeyText], "") + "…"
	}
	return key
}

// Error names the event, the cause and the fix.
func (e *RejectedError) Error() string {
	return fmt.Sprintf("%s: %v; or add #dead-letter=PATH to the sink to set such events aside", e.Event, e.Err)
}

func (e *RejectedError) Unwrap() error { return e.Err }
