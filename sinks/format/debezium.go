package format

import (
	"cmp"
	"encoding/base64"
	"math"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/geo"
	"github.com/pgwake/pgwake/internal/jsontext"
	"github.com/pgwake/pgwake/internal/memo"
	"github.com/pgwake/pgwake/internal/pgtext"
	"github.com/pgwake/pgwake/sinks"
)

// debezium writes the envelope of Debezium's Postgres connector, as Kafka
// Connect's JSON converter does with schemas switched off.
type debezium struct {
	renderer *event.Renderer
	// connector is the start of the source block.
	connector string
	tables    memo.Map[event.Shape, string]
	geometry  geo.Geometry
	keyOnly   event.Row
}

var debeziumOps = [...]byte{event.Snapshot: 'r', event.Insert: 'c', event.Update: 'u', event.Delete: 'd', event.Truncate: 't'}

func newDebezium(renderer *event.Renderer, env sinks.Env) *debezium {
	d := &debezium{
		renderer: renderer,
		connector: `,"source":{"version":"pgwake","connector":"postgresql","name":` + jsontext.Quote(env.Name) +
			`,"db":` + jsontext.Quote(env.Database),
	}
	renderer.Override = d.encodingOf
	return d
}

func (d *debezium) appendMessage(dst []byte, stream string, record *event.Record) []byte {
	if record.Op == event.Schema {
		return dst
	}
	dst = append(dst, '{')
	if record.Op == event.Delete && !record.ShowsBefore() {
		dst = d.renderer.AppendRow(append(dst, `"before":`...), record.Shape, d.keyOf(record))
		dst = append(dst, `,"after":null`...)
	} else {
		dst = d.renderer.AppendRows(dst, record)
	}

	now := time.Now().UnixMicro()
	changed := cmp.Or(record.Time, now)
	dst = append(append(dst, d.connector...), d.tables.Get(record.Shape, tableMembers)...)
	dst = strconv.AppendBool(append(dst, `,"snapshot":"`...), record.Op == event.Snapshot)
	dst = appendInstant(append(dst, '"'), changed)
	dst = jsontext.AppendNonZero(append(dst, `,"txId":`...), record.TxID)
	dst = jsontext.AppendNonZero(append(dst, `,"lsn":`...), record.LSN)
	dst = appendID(append(dst, `,"xmin":null,"id":`...), stream, record)
	dst = append(append(dst, `},"transaction":null,"op":"`...), debeziumOps[record.Op], '"')
	return append(appendInstant(dst, now), '}')
}

func appendInstant(dst []byte, micros int64) []byte {
	dst = strconv.AppendInt(append(dst, `,"ts_ms":`...), micros/1000, 10)
	return strconv.AppendInt(append(dst, `,"ts_us":`...), micros, 10)
}

// keyOf returns a deleted row with NULL for all but its key.
func (d *debezium) keyOf(record *event.Record) event.Row {
	d.keyOnly = d.keyOnly[:0]
	for i := range record.Shape.Columns {
		var value []byte
		if slices.Contains(record.Shape.Key, i) {
			value = record.Before.At(i)
		}
		d.keyOnly = d.keyOnly.Append(value)
	}
	return d.keyOnly
}

// encodingOf returns Debezium's encoding of a type, or nil if that is the native one.
func (d *debezium) encodingOf(sql string, t *event.Type) event.AppendFunc {
	if t.IsGeometry() {
		return d.appendGeometry
	}
	if t.Schema != "pg_catalog" {
		return nil
	}
	switch t.Name {
	case "json", "jsonb":
		return func(dst, text []byte) ([]byte, bool) { return jsontext.AppendString(dst, text), true }
	case "date":
		return sinceEpoch(pgtext.ParseDate, 24*time.Hour)
	case "time":
		return sinceMidnight(unitOf(sql))
	case "timestamp":
		return sinceEpoch(pgtext.ParseTimestamp, unitOf(sql))
	}
	return nil
}

func (d *debezium) appendGeometry(dst, text []byte) ([]byte, bool) {
	if d.geometry.Parse(d.renderer.Geo.Transform(text)) != nil {
		return dst, false
	}
	dst = base64.StdEncoding.AppendEncode(append(dst, `{"wkb":"`...), d.geometry.WKB)
	return append(jsontext.AppendNonZero(append(dst, `","srid":`...), uint64(d.geometry.SRID)), '}'), true
}

var millisecondPrecision = regexp.MustCompile(`\([0-3]\)`)

// unitOf returns the unit in which Debezium counts a time or timestamp type.
func unitOf(sql string) time.Duration {
	if millisecondPrecision.MatchString(sql) {
		return time.Millisecond
	}
	return time.Microsecond
}

// sinceEpoch encodes a date or a timestamp as a count of units since 1970. It
// declines infinity, and the last years that 64 bits of microseconds lack.
func sinceEpoch(parse func([]byte) (time.Time, bool), unit time.Duration) event.AppendFunc {
	const day = 24 * time.Hour
	perDay := int64(day / unit)
	return func(dst, text []byte) ([]byte, bool) {
		at, ok := parse(text)
		midnight := at.Truncate(day)
		days := midnight.Unix() / int64(day/time.Second)
		if !ok || days >= math.MaxInt64/perDay {
			return dst, false
		}
		return strconv.AppendInt(dst, days*perDay+int64(at.Sub(midnight)/unit), 10), true
	}
}

// sinceMidnight encodes a time of day as a count of units.
func sinceMidnight(unit time.Duration) event.AppendFunc {
	return func(dst, text []byte) ([]byte, bool) {
		clock, ok := pgtext.ParseTime(text)
		return strconv.AppendInt(dst, int64(clock/unit), 10), ok
	}
}
