// Package format turns records into the messages that consumers read.
package format

import (
	"context"

	"github.com/pgwake/pgwake/event"
)

// Encoder renders records in one format. It serves one goroutine.
type Encoder interface {
	// Encode replaces the contents of out with the batch's messages. A format
	// gives at most one message for a record.
	Encode(ctx context.Context, batch *event.Batch, out *Messages) error
	// AppendKey appends the record's key as a JSON object, for brokers that
	// partition by key. It appends nothing if the record has no key.
	AppendKey(dst []byte, record *event.Record) []byte
	Close() error
}

// Messages holds rendered messages in one reusable buffer.
type Messages struct {
	// Lines is every message, each a JSON value followed by a newline.
	Lines []byte
	// Ends[i] is the offset in Lines just past message i's newline.
	Ends []int
	// Records[i] is the record that message i came from.
	Records []*event.Record
}

// At returns message i without its newline. It borrows Lines.
func (m *Messages) At(i int) []byte {
	start := 0
	if i > 0 {
		start = m.Ends[i-1]
	}
	return m.Lines[start : m.Ends[i]-1]
}
