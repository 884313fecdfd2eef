package sinks

import (
	"fmt"
	"strings"

	"github.com/pgwake/pgwake/event"
)

// maxKeyText keeps a log line about a row to one readable line.
const maxKeyText = 200

// RejectedError says that the destination will never take one event, though
// it may take others. A sink that returns one has delivered all that came
// before the event, and can be written to again.
type RejectedError struct {
	Seq uint64
	// Event names the event and its table.
	Event string
	// Key is the row's key as JSON, masked as in the event. It is for the log
	// alone: the error's text is stored, and served over HTTP.
	Key string
	Err error
}

// Reject returns a RefusedError that wraps a RejectedError.
func Reject(stream string, record *event.Record, cause error) error {
	return &RefusedError{Err: &RejectedError{Seq: record.Seq, Event: Describe(stream, record), Key: keyText(record), Err: cause}}
}

// Describe names an event for an error, without any value of its row.
func Describe(stream string, record *event.Record) string {
	return fmt.Sprintf("event %s-%d (%s of %s)", stream, record.Seq, record.Op, record.Shape)
}

func keyText(record *event.Record) string {
	if len(record.Shape.Key) == 0 || WholeTable(record) {
		return ""
	}
	key := string(new(event.Renderer).AppendKey(nil, record))
	if len(key) > maxKeyText {
		return strings.ToValidUTF8(key[:maxKeyText], "") + "…"
	}
	return key
}

func (e *RejectedError) Error() string {
	return fmt.Sprintf("%s: %v; or add #dead-letter=PATH to the sink to set such events aside", e.Event, e.Err)
}

func (e *RejectedError) Unwrap() error { return e.Err }
