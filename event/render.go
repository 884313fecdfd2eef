package event

import (
	"math/bits"
	"slices"
	"strconv"
	"time"

	"github.com/pgwake/pgwake/internal/geo"
	"github.com/pgwake/pgwake/internal/jsontext"
)

// Renderer turns records into JSON on one line. Its zero value is ready for
// use by one goroutine. Each method appends to dst and returns the result.
type Renderer struct {
	Geo GeoHooks
	// Override lets another format encode some types its own way. It is asked
	// once for each use of a type in a shape, and returns nil to leave it be.
	// sql spells the type, or the array that holds it, with its modifiers.
	Override func(sql string, t *Type) AppendFunc

	plans map[*Shape]*shapePlan
	plan  *shapePlan

	// The start and the end of the last event, which the next mostly shares.
	stream string
	head   []byte
	mode   Mode
	origin Origin
	tail   []byte
	// timeEnd is the offset in tail just past the time.
	timeEnd int

	fields   [][]byte
	scratch  []byte
	geometry geo.Geometry
}

// AppendFunc appends a value that is not NULL as JSON. If it reports false, the
// text is shown as a string.
type AppendFunc func(dst, text []byte) ([]byte, bool)

// AppendEvent appends a record of the stream as a native event.
func (r *Renderer) AppendEvent(dst []byte, stream string, record *Record) []byte {
	plan := r.planFor(record.Shape)
	if r.head == nil || stream != r.stream {
		r.head = jsontext.AppendString([]byte(`{"v":`+strconv.Itoa(Version)+`,"id":`), []byte(stream+"-"))
		r.stream, r.head = stream, r.head[:len(r.head)-len(`"`)]
	}
	dst = append(dst, r.head...)
	seqStart := len(dst)
	dst = strconv.AppendUint(dst, record.Seq, 10)
	seq := dst[seqStart:]
	dst = append(append(dst, `","seq":`...), seq...)
	dst = append(dst, plan.heads[record.Op]...)

	keyStart := len(dst)
	if dst = r.AppendKey(dst, record); len(dst) == keyStart {
		dst = append(dst, "null"...)
	}
	dst = r.AppendRows(append(dst, ','), record)

	if r.tail == nil || record.Origin != r.origin || record.Mode != r.mode {
		r.renewTail(record)
	}
	dst = append(dst, r.tail...)
	if record.Op == Schema {
		dst = r.appendSchema(dst, plan, record.Detail)
	}
	if len(plan.geometries) > 0 {
		dst = r.appendGeo(dst, plan, record)
	}
	return append(dst, '}')
}

// AppendKey appends the record's key as an object, or nothing if it has none.
func (r *Renderer) AppendKey(dst []byte, record *Record) []byte {
	key := record.Shape.Key
	if len(key) == 0 || record.Op == Truncate || record.Op == Schema {
		return dst
	}
	columns, start := r.planFor(record.Shape).columns, len(dst)
	for _, i := range key {
		dst = r.appendValue(append(dst, columns[i].label...), &columns[i].valuePlan, record.KeyRow().At(i))
	}
	return closeObject(dst, start)
}

// AppendRows appends the members "before" and "after".
func (r *Renderer) AppendRows(dst []byte, record *Record) []byte {
	if record.ShowsBefore() {
		dst = r.AppendRow(append(dst, `"before":`...), record.Shape, record.Before)
	} else {
		dst = append(dst, `"before":null`...)
	}
	if record.HasAfter() {
		return r.AppendRow(append(dst, `,"after":`...), record.Shape, record.After)
	}
	return append(dst, `,"after":null`...)
}

// AppendRow appends a row as an object.
func (r *Renderer) AppendRow(dst []byte, shape *Shape, row Row) []byte {
	columns, start := r.planFor(shape).columns, len(dst)
	for i := range columns {
		var value []byte
		value, row = row.Next()
		dst = r.appendValue(append(dst, columns[i].label...), &columns[i].valuePlan, value)
	}
	return closeObject(dst, start)
}

// AppendTime appends the time as a JSON string in RFC 3339, or null.
func (o Origin) AppendTime(dst []byte) []byte {
	if o.Time == 0 {
		return append(dst, "null"...)
	}
	// The time package is several times faster with this layout than with one
	// that has a fixed fraction.
	at := time.UnixMicro(o.Time).UTC()
	dst = at.AppendFormat(append(dst, '"'), time.RFC3339)
	return appendFraction(dst[:len(dst)-len("Z")], int64(at.Nanosecond()/1e3))
}

// fractionSize is how much appendFraction appends.
const fractionSize = len(`.123456Z"`)

func appendFraction(dst []byte, micros int64) []byte {
	point := len(dst)
	dst = strconv.AppendInt(dst, 1e6+micros, 10)
	dst[point] = '.'
	return append(dst, 'Z', '"')
}

// appendLSN appends the LSN as a JSON string such as "0/16B3748", or null.
func (o Origin) appendLSN(dst []byte) []byte {
	if o.LSN == 0 {
		return append(dst, "null"...)
	}
	dst = appendHex(append(dst, '"'), uint32(o.LSN>>32))
	return append(appendHex(append(dst, '/'), uint32(o.LSN)), '"')
}

func appendHex(dst []byte, n uint32) []byte {
	for shift := max(bits.Len32(n)-1, 0) &^ 3; shift >= 0; shift -= 4 {
		dst = append(dst, "0123456789ABCDEF"[n>>shift&15])
	}
	return dst
}

// renewTail renders the members "time" and "source" into r.tail.
func (r *Renderer) renewTail(record *Record) {
	var tail []byte
	if second := record.Time / 1e6; second > 0 && second == r.origin.Time/1e6 {
		tail = appendFraction(r.tail[:r.timeEnd-fractionSize], record.Time%1e6)
	} else {
		tail = record.AppendTime(append(r.tail[:0], `,"time":`...))
	}
	r.mode, r.origin, r.timeEnd = record.Mode, record.Origin, len(tail)
	if record.Mode == "" {
		tail = append(tail, `,"source":{"mode":null,"txid":`...)
	} else {
		tail = append(append(append(tail, `,"source":{"mode":"`...), record.Mode...), `","txid":`...)
	}
	tail = jsontext.AppendKnown(tail, record.TxID)
	r.tail = append(record.appendLSN(append(tail, `,"lsn":`...)), '}')
}

// appendSchema appends the members that only a schema event has.
func (r *Renderer) appendSchema(dst []byte, plan *shapePlan, detail *Detail) []byte {
	shape, previous := plan.shape, plan.shape
	if detail != nil && detail.Previous != nil {
		previous = detail.Previous
	}
	dst = append(dst, `,"columns":[`...)
	for i, column := range shape.Columns {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(dst, `{"name":`+jsontext.Quote(column.Name)+`,"type":`+jsontext.Quote(column.SQL)+`,"key":`...)
		dst = strconv.AppendBool(dst, slices.Contains(shape.Key, i))
		if was := previous.Position(column.ID); was < 0 {
			var fill []byte
			if column.Fill != nil {
				fill = []byte(*column.Fill)
			}
			dst = r.appendValue(append(dst, `,"fill":`...), &plan.columns[i].valuePlan, fill)
		} else if name := previous.Columns[was].Name; previous != shape && name != column.Name {
			dst = append(dst, `,"former_name":`+jsontext.Quote(name)...)
		}
		dst = append(dst, '}')
	}
	dst = append(dst, ']')
	if previous.Schema != shape.Schema || previous.Name != shape.Name {
		dst = append(dst, `,"renamed_from":{"schema":`+jsontext.Quote(previous.Schema)+`,"table":`+jsontext.Quote(previous.Name)+`}`...)
	}
	if detail != nil && detail.Dropped {
		dst = append(dst, `,"dropped":true`...)
	}
	return dst
}
