package event

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"

	"github.com/pgwake/pgwake/internal/jsontext"
	"github.com/pgwake/pgwake/internal/pgtext"
)

// appendValue appends text in its type's form. Text that has no such form, be
// it NaN, a date BC or something malformed, becomes a string.
func (r *Renderer) appendValue(dst []byte, plan *valuePlan, text []byte) []byte {
	if text == nil {
		return append(dst, "null"...)
	}
	var out []byte
	ok := false
	switch plan.form {
	case asString:
	case asNumber:
		if jsontext.IsNumber(text) {
			return append(dst, text...)
		}
	case asBool:
		out, ok = appendBool(dst, text)
	case asJSON:
		out, ok = jsontext.AppendCompact(dst, text)
	case asBase64:
		out, ok = appendBytea(dst, text)
	case asTimestamp, asTimestampTZ:
		out, ok = appendTimestamp(dst, text, plan.form == asTimestampTZ)
	case asArray:
		out, ok = r.appendArray(dst, plan, text)
	case asObject:
		out, ok = r.appendComposite(dst, plan, text)
	case asGeometry:
		out, ok = r.appendGeometry(dst, text)
	case asOverridden:
		out, ok = plan.override(dst, text)
	}
	if ok {
		return out
	}
	return jsontext.AppendString(dst, text)
}

func appendBool(dst, text []byte) ([]byte, bool) {
	switch string(text) {
	case "t", "true":
		return append(dst, "true"...), true
	case "f", "false":
		return append(dst, "false"...), true
	}
	return dst, false
}

func appendBytea(dst, text []byte) ([]byte, bool) {
	digits, ok := bytes.CutPrefix(text, []byte(`\x`))
	if !ok {
		return dst, false
	}
	dst = append(dst, '"')
	// A multiple of three, so that only the last chunk is padded.
	var chunk [384]byte
	for len(digits) > 0 {
		n, err := hex.Decode(chunk[:], digits[:min(len(digits), 2*len(chunk))])
		if err != nil {
			return dst, false
		}
		dst, digits = base64.StdEncoding.AppendEncode(dst, chunk[:n]), digits[2*n:]
	}
	return append(dst, '"'), true
}

// appendTimestamp turns "2027-01-02 06:48:19.12+00" into RFC 3339. It declines
// what that cannot hold: a year of five digits, BC and infinity.
func appendTimestamp(dst, text []byte, zoned bool) ([]byte, bool) {
	const dateEnd, shortest = len("2027-01-02"), len("2027-01-02 06:48:19")
	ok := true
	if zoned {
		text, ok = bytes.CutSuffix(text, []byte("+00"))
	}
	if !ok || len(text) < shortest || text[4] != '-' || text[dateEnd] != ' ' || text[len(text)-1] == 'C' {
		return dst, false
	}
	start := len(dst) + len(`"`)
	if dst = jsontext.AppendString(dst, text); len(dst) != start+len(text)+len(`"`) {
		return dst, false
	}
	dst[start+dateEnd] = 'T'
	if zoned {
		dst = append(dst[:len(dst)-1], 'Z', '"')
	}
	return dst, true
}

func (r *Renderer) appendArray(dst []byte, plan *valuePlan, text []byte) ([]byte, bool) {
	array := pgtext.ScanArray(text, plan.delimiter)
	mark := len(r.scratch)
	for previous := pgtext.Open; ; {
		token, value := array.Next(&r.scratch)
		if previous != pgtext.Open && (token == pgtext.Open || token == pgtext.Element) {
			dst = append(dst, ',')
		}
		switch token {
		case pgtext.Open:
			dst = append(dst, '[')
		case pgtext.Close:
			dst = append(dst, ']')
		case pgtext.Element:
			dst = r.appendValue(dst, plan.element, value)
			r.scratch = r.scratch[:mark]
		case pgtext.End, pgtext.Malformed:
			return dst, token == pgtext.End
		}
		previous = token
	}
}

func (r *Renderer) appendComposite(dst []byte, plan *valuePlan, text []byte) ([]byte, bool) {
	if len(plan.fields) == 0 {
		return append(dst, "{}"...), string(text) == "()"
	}
	// Both buffers are stacks: a nested value uses what lies past its parent's.
	fieldsMark, scratchMark := len(r.fields), len(r.scratch)
	var err error
	r.fields, err = pgtext.AppendFields(r.fields, &r.scratch, text)
	values := r.fields[fieldsMark:]
	ok := err == nil && len(values) == len(plan.fields)
	if ok {
		start := len(dst)
		for i, value := range values {
			dst = r.appendValue(append(dst, plan.fields[i].label...), &plan.fields[i].valuePlan, value)
		}
		dst = closeObject(dst, start)
	}
	r.fields, r.scratch = r.fields[:fieldsMark], r.scratch[:scratchMark]
	return dst, ok
}

// closeObject puts braces around dst[start:], whose members each begin with a comma.
func closeObject(dst []byte, start int) []byte {
	if len(dst) == start {
		return append(dst, "{}"...)
	}
	dst[start] = '{'
	return append(dst, '}')
}
