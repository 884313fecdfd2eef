package event

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"slices"

	"github.com/pgwake/pgwake/internal/jsontext"
	"github.com/pgwake/pgwake/internal/pgtext"
)

// appendValue appends text in its type's form. Text that has no such form, be
// it NaN, a date BC or something malformed, becomes a string.
func appendValue(dst []byte, form AppendFunc, text []byte) []byte {
	if text == nil {
		return append(dst, "null"...)
	}
	if form != nil {
		if out, ok := form(dst, text); ok {
			return out
		}
	}
	return jsontext.AppendString(dst, text)
}

func appendNumber(dst, text []byte) ([]byte, bool) {
	return append(dst, text...), jsontext.IsNumber(text)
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
		dst = base64.StdEncoding.AppendEncode(dst, chunk[:n])
		digits = digits[2*n:]
	}
	return append(dst, '"'), true
}

// appendTimestamp turns "2027-01-02 06:48:19.12" into ISO 8601. It declines
// what RFC 3339 cannot hold: a year of five digits, BC and infinity.
func appendTimestamp(dst, text []byte) ([]byte, bool) {
	const dateEnd, shortest = len("2027-01-02"), len("2027-01-02 06:48:19")
	if len(text) < shortest || text[4] != '-' || text[dateEnd] != ' ' || text[len(text)-1] == 'C' {
		return dst, false
	}
	start := len(dst) + len(`"`)
	dst = jsontext.AppendString(dst, text)
	if escaped := len(dst) != start+len(text)+len(`"`); escaped {
		return dst, false
	}
	dst[start+dateEnd] = 'T'
	return dst, true
}

// appendTimestampTZ does the same for a timestamp in UTC, which ends in "+00".
func appendTimestampTZ(dst, text []byte) ([]byte, bool) {
	text, utc := bytes.CutSuffix(text, []byte("+00"))
	dst, ok := appendTimestamp(dst, text)
	if !utc || !ok {
		return dst, false
	}
	return append(dst[:len(dst)-1], 'Z', '"'), true
}

func (r *Renderer) appendArray(dst, text []byte, element AppendFunc, delimiter byte) ([]byte, bool) {
	previous := pgtext.Open
	ok := pgtext.WalkArray(text, delimiter, &r.scratch, func(token pgtext.Token, value []byte) bool {
		if previous != pgtext.Open && token != pgtext.Close {
			dst = append(dst, ',')
		}
		switch token {
		case pgtext.Open:
			dst = append(dst, '[')
		case pgtext.Close:
			dst = append(dst, ']')
		case pgtext.Element:
			dst = appendValue(dst, element, value)
		}
		previous = token
		return true
	})
	return dst, ok
}

func (r *Renderer) appendComposite(dst, text []byte, fields []member) ([]byte, bool) {
	if len(fields) == 0 {
		return append(dst, "{}"...), string(text) == "()"
	}
	// r.fields and r.scratch are stacks: a nested value uses what lies past its parent's.
	fieldsMark, scratchMark := len(r.fields), len(r.scratch)
	var err error
	r.fields, err = pgtext.AppendFields(r.fields, &r.scratch, text)
	values := r.fields[fieldsMark:]
	ok := err == nil && len(values) == len(fields)
	if ok {
		start := len(dst)
		for i, value := range values {
			dst = appendValue(append(dst, fields[i].label...), fields[i].form, value)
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

// AppendAmount appends a money value as a plain number with this many decimals.
// text is as the C locale prints it, "-$1,234.56", whose digits count the
// currency's smallest unit whatever that is.
func AppendAmount(dst, text []byte, decimals int) []byte {
	if bytes.HasPrefix(text, []byte("-")) {
		dst = append(dst, '-')
	}
	digits := slices.DeleteFunc(slices.Clone(text), func(c byte) bool { return c < '0' || c > '9' })
	digits = bytes.TrimLeft(digits, "0")
	if short := decimals + 1 - len(digits); short > 0 {
		digits = append(bytes.Repeat([]byte("0"), short), digits...)
	}
	point := len(digits) - decimals
	dst = append(dst, digits[:point]...)
	if decimals > 0 {
		dst = append(append(dst, '.'), digits[point:]...)
	}
	return dst
}
