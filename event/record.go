package event

// Op is what an event says happened. The numbers are part of the log's format.
type Op uint8

// The operations.
const (
	Snapshot Op = iota + 1
	Insert
	Update
	Delete
	Truncate
	Schema
)

var opNames = [...]string{"", "snapshot", "insert", "update", "delete", "truncate", "schema"}

func (o Op) String() string { return opNames[o] }

// Mode is a way to capture changes.
type Mode string

// The modes, best first.
const (
	Logical Mode = "logical"
	Trigger Mode = "trigger"
	Xmin    Mode = "xmin"
)

// Origin says where and when a change was made. Zero means unknown.
type Origin struct {
	// TxID is the 64-bit transaction id.
	TxID uint64
	LSN  uint64
	// Time is in microseconds since 1970.
	Time int64
}

// Record is an event as the log holds it and as sinks receive it, before any
// format is applied.
type Record struct {
	Seq   uint64
	Op    Op
	Shape *Shape
	Mode  Mode
	Origin
	// After is the whole row of a snapshot, insert or update.
	After Row
	// Before is the whole previous row of an update or delete, if HasBefore.
	// Otherwise a delete's Before has only the key, with NULL for the other
	// columns, and an update has none. A table without a key always HasBefore.
	Before    Row
	HasBefore bool
	// Detail is set on schema events, and on truncates of tables with geometry.
	Detail *Detail
}

// KeyRow returns the row that holds the key of the record's row.
func (r *Record) KeyRow() Row {
	if r.Op == Delete {
		return r.Before
	}
	return r.After
}

// Detail is what schema and truncate events carry beyond their Shape.
type Detail struct {
	// Previous is the shape that a schema event replaces, or nil if the sink
	// is told of the table for the first time or anew.
	Previous *Shape `json:"previous,omitempty"`
	Dropped  bool   `json:"dropped,omitempty"`
	// Extents cover the geometries that a truncate or a drop removed.
	Extents []Extent `json:"extents,omitempty"`
}

// Extent is the box around one column's geometries of one SRID.
type Extent struct {
	// Column is a position in Shape.Columns.
	Column int        `json:"column"`
	SRID   int32      `json:"srid"`
	Box    [4]float64 `json:"box"`
}

// Batch is a run of records in log order.
type Batch struct {
	// Stream is the stream's id. An event's id is Stream, "-" and its Seq.
	Stream  string
	Records []Record
	// Through is the last seq that the batch accounts for. It may be past the
	// last record, as some records are not meant for every sink.
	Through uint64
	// Open says that the last source transaction goes on in the next batch.
	Open bool
	// More says that the next batch follows at once.
	More bool
}
