package postgres

import (
	"io"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/pgwake/pgwake/event"
)

// arrays turns rows into one array a column, in the binary format, which needs
// no escaping. Its buffers are reused from call to call.
type arrays struct {
	columns [][]byte
	values  [][]byte
}

// encode gives each column its own type where it can, and text otherwise.
func (a *arrays) encode(rows []event.Row, positions []int, byPosition []element) (columns [][]byte, types []uint32) {
	for len(a.columns) < len(positions) {
		a.columns = append(a.columns, nil)
	}
	columns = a.columns[:len(positions)]
	elements := make([]element, len(positions))
	for i, position := range positions {
		elements[i] = byPosition[position]
	}
	for again := true; again; {
		again, types = false, types[:0]
		for i, element := range elements {
			columns[i], types = appendArrayHeader(columns[i][:0], element.oid, len(rows)), append(types, element.arrayOID)
		}
		for _, row := range rows {
			a.values = row.Values(a.values[:0])
			for i, position := range positions {
				var ok bool
				if columns[i], ok = packField(columns[i], a.values[position], elements[i].pack); !ok {
					elements[i], again = textElement, true
				}
			}
		}
	}
	return columns, types
}

// queueRows queues a statement of t whose parameters are the rows' columns at
// positions. With no columns, its one parameter is the number of rows.
func (s *sink) queueRows(t *table, statement statement, rows []event.Row) {
	switch {
	case len(rows) == 0 || statement.sql == "":
	case len(statement.positions) == 0:
		s.queue(statement.sql, number(uint64(len(rows))))
	default:
		s.encodeRows(&s.arrays, t, statement, t.statements.elements, rows)()
	}
}

// encodeRows returns a function that queues the statement, until into is used again.
func (s *sink) encodeRows(into *arrays, t *table, statement statement, elements []element, rows []event.Row) (queue func()) {
	columns, types := into.encode(rows, statement.positions, elements)
	return func() { s.queueTyped(statement.sql, columns, types, []int16{pgtype.BinaryFormatCode}, s.valuesOf(t)) }
}

// copyReader yields rows in a format of COPY as they are asked for, so that the
// server loads one piece while the next is encoded.
type copyReader struct {
	// rows are those not yet read.
	rows      []event.Row
	positions []int
	// packers, one a position, select the binary format. It ends early, before a
	// row that they cannot pack.
	packers []packer
	values  [][]byte
	buffer  []byte
	read    int
	ended   bool
}

// binaryHeader is the signature, no flags and no extension.
const binaryHeader = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"

func newCopyReader(rows []event.Row, positions []int, packers []packer) *copyReader {
	r := &copyReader{rows: rows, positions: positions, packers: packers}
	if packers != nil {
		r.buffer = []byte(binaryHeader)
	}
	return r
}

func (r *copyReader) Read(p []byte) (int, error) {
	if r.read == len(r.buffer) {
		if r.ended {
			return 0, io.EOF
		}
		r.buffer, r.read = r.buffer[:0], 0
		// Stopping short of p's size leaves most rows' tails no message of their own.
		for !r.ended && len(r.buffer) <= len(p)*7/8 {
			if r.ended = len(r.rows) == 0 || !r.appendRow(r.rows[0]); !r.ended {
				r.rows = r.rows[1:]
			} else if r.packers != nil {
				r.buffer = append(r.buffer, 0xff, 0xff)
			}
		}
	}
	n := copy(p, r.buffer[r.read:])
	r.read += n
	return n, nil
}

func (r *copyReader) appendRow(row event.Row) (ok bool) {
	r.values = row.Values(r.values[:0])
	if r.packers == nil {
		for _, position := range r.positions {
			r.buffer = append(appendEscaped(r.buffer, r.values[position]), '\t')
		}
		r.buffer[len(r.buffer)-1] = '\n'
		return true
	}
	out := bigEndian.AppendUint16(r.buffer, uint16(len(r.positions)))
	for i, position := range r.positions {
		if out, ok = packField(out, r.values[position], r.packers[i]); !ok {
			return false
		}
	}
	r.buffer = out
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
