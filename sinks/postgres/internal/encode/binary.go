// Package encode turns rows of Postgres's text into COPY data, and into arrays for
// a statement's parameters.
//
// The sink is bound by the one backend that parses its rows, so the commonest types
// are parsed here and sent in the binary format. BenchmarkCopyFormats compares that
// with text and with pgx's codecs. Only a type's plain form is known here. For NaN,
// infinite dates, array bounds and the like, the server parses the text after all.
package encode

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/pgwake/pgwake/internal/pgtext"
	"github.com/pgwake/pgwake/sinks/postgres/internal/relation"
)

// packer appends a value's binary form, if it can.
type packer func(out, text []byte) (_ []byte, ok bool)

// Element is a type that can be packed, alone or in an array.
type Element struct {
	oid, arrayOID uint32
	pack          packer
}

// Text takes any value.
var Text = elements["text"]

// elements are by the type's name as format_type prints it.
var elements = map[string]Element{
	"boolean":                     {pgtype.BoolOID, pgtype.BoolArrayOID, packBool},
	"smallint":                    {pgtype.Int2OID, pgtype.Int2ArrayOID, packInt(2)},
	"integer":                     {pgtype.Int4OID, pgtype.Int4ArrayOID, packInt(4)},
	"bigint":                      {pgtype.Int8OID, pgtype.Int8ArrayOID, packInt(8)},
	"real":                        {pgtype.Float4OID, pgtype.Float4ArrayOID, packFloat4},
	"double precision":            {pgtype.Float8OID, pgtype.Float8ArrayOID, packFloat8},
	"numeric":                     {pgtype.NumericOID, pgtype.NumericArrayOID, packNumeric},
	"text":                        {pgtype.TextOID, pgtype.TextArrayOID, packText},
	"character varying":           {pgtype.VarcharOID, pgtype.VarcharArrayOID, packText},
	"bpchar":                      {pgtype.BPCharOID, pgtype.BPCharArrayOID, packText},
	"json":                        {pgtype.JSONOID, pgtype.JSONArrayOID, packText},
	"jsonb":                       {pgtype.JSONBOID, pgtype.JSONBArrayOID, packJSONB},
	"bytea":                       {pgtype.ByteaOID, pgtype.ByteaArrayOID, packBytea},
	"uuid":                        {pgtype.UUIDOID, pgtype.UUIDArrayOID, packUUID},
	"date":                        {pgtype.DateOID, pgtype.DateArrayOID, packDate},
	"timestamp without time zone": {pgtype.TimestampOID, pgtype.TimestampArrayOID, packTimestamp},
	"timestamp with time zone":    {pgtype.TimestamptzOID, pgtype.TimestamptzArrayOID, packTimestamptz},
}

// packerFor returns nil for a type that always goes as text.
func packerFor(column relation.Column) packer {
	if column.Enum {
		return packText
	}
	name, isArray := strings.CutSuffix(cmp.Or(column.Underlying, column.Bare), "[]")
	known, ok := elements[name]
	if ok && isArray {
		return packArray(known.oid, known.pack)
	}
	return known.pack
}

// ElementFor returns the type in whose arrays a column's values are sent.
func ElementFor(column relation.Column) Element {
	// The server would keep what it takes to parse each jsonb until the whole array is read.
	if known, ok := elements[cmp.Or(column.Underlying, column.Bare)]; ok && known.oid != pgtype.JSONBOID {
		return known
	}
	return Text
}

var bigEndian = binary.BigEndian

// packField appends a value behind its length. Nil is NULL.
func packField(out, text []byte, pack packer) ([]byte, bool) {
	out = bigEndian.AppendUint32(out, math.MaxUint32)
	if text == nil {
		return out, true
	}
	start := len(out)
	out, ok := pack(out, text)
	bigEndian.PutUint32(out[start-4:], uint32(len(out)-start))
	return out, ok
}

func packText(out, text []byte) ([]byte, bool) { return append(out, text...), true }

// packJSONB sends the text behind the format's version.
func packJSONB(out, text []byte) ([]byte, bool) { return append(append(out, 1), text...), true }

func packBool(out, text []byte) ([]byte, bool) {
	if string(text) == "t" {
		return append(out, 1), true
	}
	return append(out, 0), string(text) == "f"
}

// packInt reads the digits itself, as strconv would be a tenth of the sink's work.
func packInt(size int) packer {
	const maxDigits = 19 // So many cannot overflow a uint64.
	highest := uint64(1)<<(8*size-1) - 1
	return func(out, text []byte) ([]byte, bool) {
		text, negative := bytes.CutPrefix(text, []byte("-"))
		ok := len(text) > 0 && len(text) <= maxDigits
		var n uint64
		for _, char := range text {
			ok = ok && char >= '0' && char <= '9'
			n = n*10 + uint64(char-'0')
		}
		ok = ok && (n <= highest || negative && n == highest+1)
		if negative {
			n = -n
		}
		var word [8]byte
		bigEndian.PutUint64(word[:], n)
		return append(out, word[8-size:]...), ok
	}
}

func packFloat4(out, text []byte) ([]byte, bool) {
	f, err := strconv.ParseFloat(string(text), 32)
	return bigEndian.AppendUint32(out, math.Float32bits(float32(f))), err == nil && !math.IsNaN(f)
}

func packFloat8(out, text []byte) ([]byte, bool) {
	f, err := strconv.ParseFloat(string(text), 64)
	return bigEndian.AppendUint64(out, math.Float64bits(f)), err == nil && !math.IsNaN(f)
}

// packNumeric writes digits in base 10,000, grouped outwards from the point.
// The server strips zeros at either end.
func packNumeric(out, text []byte) ([]byte, bool) {
	const maxDigits, minus = 1000, 0x4000
	text, negative := bytes.CutPrefix(text, []byte("-"))
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	if len(whole) == 0 || len(text) > maxDigits {
		return out, false
	}
	before, after := (len(whole)+3)/4, (len(fraction)+3)/4
	sign := 0
	if negative {
		sign = minus
	}
	// The header has the count of digits, the weight of the first, the sign and the scale.
	for _, word := range [...]int{before + after, before - 1, sign, len(fraction)} {
		out = bigEndian.AppendUint16(out, uint16(word))
	}
	// Zeros on both sides make the point fall between two groups.
	group, filled := 0, 4*before-len(whole)
	for _, part := range [...][]byte{whole, fraction, []byte("000")[:4*after-len(fraction)]} {
		for _, char := range part {
			if char < '0' || char > '9' {
				return out, false
			}
			group = group*10 + int(char-'0')
			filled++
			if filled%4 == 0 {
				out = bigEndian.AppendUint16(out, uint16(group))
				group = 0
			}
		}
	}
	return out, true
}

func packBytea(out, text []byte) ([]byte, bool) {
	text, isHex := bytes.CutPrefix(text, []byte(`\x`))
	out, err := hex.AppendDecode(out, text)
	return out, isHex && err == nil
}

func packUUID(out, text []byte) (_ []byte, ok bool) {
	start := len(out)
	for group := range bytes.SplitSeq(text, []byte("-")) {
		var err error
		out, err = hex.AppendDecode(out, group)
		if err != nil {
			return out, false
		}
	}
	return out, len(out)-start == 16
}

// postgresEpoch is 2000-01-01 in Unix seconds.
const postgresEpoch = 946_684_800

func packDate(out, text []byte) ([]byte, bool) {
	const secondsPerDay = 86_400
	date, ok := pgtext.ParseDate(text)
	return bigEndian.AppendUint32(out, uint32((date.Unix()-postgresEpoch)/secondsPerDay)), ok
}

func packTimestamp(out, text []byte) ([]byte, bool) {
	moment, ok := pgtext.ParseTimestamp(text)
	micros := (moment.Unix()-postgresEpoch)*1e6 + int64(moment.Nanosecond()/1e3)
	return bigEndian.AppendUint64(out, uint64(micros)), ok
}

func packTimestamptz(out, text []byte) ([]byte, bool) {
	text, inUTC := bytes.CutSuffix(text, []byte("+00"))
	out, ok := packTimestamp(out, text)
	return out, ok && inUTC
}

// packArray packs arrays of one dimension that start at 1.
func packArray(elementOID uint32, pack packer) packer {
	var scratch []byte
	return func(out, text []byte) ([]byte, bool) {
		out = appendArrayHeader(out, elementOID, 0)
		lengthAt, count, dimensions := len(out)-8, uint32(0), 0
		ok := pgtext.WalkArray(text, ',', &scratch, func(token pgtext.Token, value []byte) (ok bool) {
			if token == pgtext.Open {
				dimensions++
			}
			if token != pgtext.Element {
				return dimensions == 1
			}
			count++
			out, ok = packField(out, value, pack)
			return ok
		})
		bigEndian.PutUint32(out[lengthAt:], count)
		return out, ok && text[0] == '{'
	}
}

// appendArrayHeader writes: one dimension, may have NULLs, the element's type,
// the length, the lower bound.
func appendArrayHeader(out []byte, elementOID uint32, length int) []byte {
	for _, word := range [...]uint32{1, 1, elementOID, uint32(length), 1} {
		out = bigEndian.AppendUint32(out, word)
	}
	return out
}
