package pgtext

import "bytes"

// MaxDimensions is the most that a Postgres array can have.
const MaxDimensions = 6

// Token is a step through an array's text.
type Token uint8

// The tokens. End and Malformed are final.
const (
	Malformed Token = iota
	End
	Open
	Close
	Element
)

// Array walks an array's text, such as {{1,NULL},{"a b",4}}.
type Array struct {
	rest      []byte
	delimiter byte
	depth     int
	last      Token
}

// ScanArray starts a walk over text. It skips bounds such as [0:1]=.
func ScanArray(text []byte, delimiter byte) Array {
	if len(text) > 0 && text[0] == '[' {
		_, text, _ = bytes.Cut(text, []byte{'='})
	}
	return Array{rest: text, delimiter: delimiter, last: Open}
}

// Next returns the next token, and the value of an Element. Nil is NULL. The
// value borrows the array's text or *scratch.
func (a *Array) Next(scratch *[]byte) (Token, []byte) {
	var value []byte
	if a.last != Malformed && a.last != End {
		a.last, value = a.step(scratch)
	}
	return a.last, value
}

// All reports whether the array is well formed and every element, at any depth,
// passes the test. Nil is NULL. The test borrows each value, and *scratch is emptied.
func (a Array) All(scratch *[]byte, test func(value []byte) bool) bool {
	for {
		*scratch = (*scratch)[:0]
		token, value := a.Next(scratch)
		if token == End || token == Malformed {
			return token == End
		}
		if token == Element && !test(value) {
			return false
		}
	}
}

// SoleElement returns the element of an array that has exactly one, such as
// pg_attribute.attmissingval. Nil is NULL.
func SoleElement(text string) []byte {
	const noDelimiter = 0 // an unquoted box holds commas
	var scratch []byte
	array := ScanArray([]byte(text), noDelimiter)
	array.Next(&scratch) // the opening brace
	_, value := array.Next(&scratch)
	return value
}

func (a *Array) step(scratch *[]byte) (Token, []byte) {
	closed := a.depth == 0 && a.last == Close
	switch {
	case closed && len(a.rest) == 0:
		return End, nil
	case closed || len(a.rest) == 0:
		return Malformed, nil
	case a.rest[0] == '}' && a.depth > 0:
		a.rest = a.rest[1:]
		a.depth--
		return Close, nil
	}
	if a.last != Open {
		if a.rest[0] != a.delimiter || len(a.rest) == 1 {
			return Malformed, nil
		}
		a.rest = a.rest[1:]
	}
	if a.rest[0] == '{' && a.depth < MaxDimensions {
		a.rest = a.rest[1:]
		a.depth++
		return Open, nil
	}
	if a.depth == 0 {
		return Malformed, nil
	}
	return a.element(scratch)
}

func (a *Array) element(scratch *[]byte) (Token, []byte) {
	var value []byte
	if a.rest[0] == '"' {
		if value, a.rest = unquote(scratch, a.rest); value == nil {
			return Malformed, nil
		}
		return Element, value
	}
	end := 0
	for end < len(a.rest) && a.rest[end] != a.delimiter && !endsBareElement[a.rest[end]] {
		end++
	}
	value, a.rest = a.rest[:end:end], a.rest[end:]
	switch string(value) {
	case "":
		return Malformed, nil
	case "NULL":
		return Element, nil
	}
	return Element, value
}

var endsBareElement = [256]bool{'{': true, '}': true, '"': true, '\\': true}

// AppendElement appends a value as an element of an array literal. Nil is NULL.
func AppendElement(dst, value []byte) []byte {
	if value == nil {
		return append(dst, "NULL"...)
	}
	dst = append(dst, '"')
	for _, c := range value {
		if c == '"' || c == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, c)
	}
	return append(dst, '"')
}
