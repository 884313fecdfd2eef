package encode

import (
	"bytes"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks/postgres/internal/relation"
)

// Arrays turns rows into one array a column, in the binary format, which needs no escaping.
type Arrays struct {
	columns, values [][]byte
}

// Encode returns an array and its type for each of the rows' positions given. They
// are valid until the next call. A column goes as Text if its element declines a value.
func (a *Arrays) Encode(rows []event.Row, positions []int, byPosition []Element) (columns [][]byte, types []uint32) {
	for len(a.columns) < len(positions) {
		a.columns = append(a.columns, nil)
	}
	elements := make([]Element, len(positions))
	for i, position := range positions {
		elements[i] = byPosition[position]
	}
	if !a.pack(rows, positions, elements) {
		a.pack(rows, positions, elements) // Text declines nothing.
	}
	for _, element := range elements {
		types = append(types, element.arrayOID)
	}
	return a.columns[:len(positions)], types
}

// pack fills the columns, and fails if it had to replace any of the elements with Text.
func (a *Arrays) pack(rows []event.Row, positions []int, elements []Element) (ok bool) {
	for i, element := range elements {
		a.columns[i] = appendArrayHeader(a.columns[i][:0], element.oid, len(rows))
	}
	ok = true
	for _, row := range rows {
		a.values = row.Values(a.values[:0])
		for i, position := range positions {
			var packed bool
			a.columns[i], packed = packField(a.columns[i], a.values[position], elements[i].pack)
			if !packed {
				elements[i] = Text
				ok = false
			}
		}
	}
	return ok
}

// CopyReader yields rows as COPY data when they are asked for, so that the server
// loads one piece while the next is encoded.
type CopyReader struct {
	// Rest are the rows that are not yet encoded.
	Rest      []event.Row
	positions []int
	// packers has one for each position, or is nil in the text format.
	packers []packer
	values  [][]byte
	buffer  bytes.Buffer
	ended   bool
}

// CopyText yields the rows' values at these positions in the text format.
func CopyText(rows []event.Row, positions []int) *CopyReader {
	return &CopyReader{Rest: rows, positions: positions}
}

// CopyBinary is CopyText in the binary format, for these columns. It ends early, before
// a row that it cannot pack. It returns nil if a column's type always goes as text.
func CopyBinary(rows []event.Row, positions []int, byPosition []relation.Column) *CopyReader {
	r := CopyText(rows, positions)
	for _, position := range positions {
		pack := packerFor(byPosition[position])
		if pack == nil {
			return nil
		}
		r.packers = append(r.packers, pack)
	}
	// The signature, no flags and no extension.
	r.buffer.WriteString("PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00")
	return r
}

func (r *CopyReader) Read(p []byte) (int, error) {
	// Stopping short of p's size keeps most rows from spilling into the next message.
	for !r.ended && r.buffer.Len() <= len(p)*7/8 {
		r.ended = len(r.Rest) == 0 || !r.encodeRow()
		if r.ended && r.packers != nil {
			r.buffer.WriteString("\xff\xff") // The trailer.
		}
	}
	return r.buffer.Read(p)
}

// encodeRow moves a row from Rest to the buffer, if it can.
func (r *CopyReader) encodeRow() (ok bool) {
	r.values = r.Rest[0].Values(r.values[:0])
	out := r.buffer.AvailableBuffer()
	if r.packers == nil {
		for _, position := range r.positions {
			out = append(appendEscaped(out, r.values[position]), '\t')
		}
		out[len(out)-1] = '\n'
	} else {
		out = bigEndian.AppendUint16(out, uint16(len(r.positions)))
		for i, position := range r.positions {
			out, ok = packField(out, r.values[position], r.packers[i])
			if !ok {
				return false
			}
		}
	}
	r.buffer.Write(out)
	r.Rest = r.Rest[1:]
	return true
}

var copyEscapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

func appendEscaped(out, value []byte) []byte {
	if value == nil {
		return append(out, `\N`...)
	}
	plain := 0
	for i, char := range value {
		if escape := copyEscapes[char]; escape != 0 {
			out = append(append(out, value[plain:i]...), '\\', escape)
			plain = i + 1
		}
	}
	return append(out, value[plain:]...)
}
