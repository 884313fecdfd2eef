package pgtext

import "bytes"

// maxDimensions is the most that a Postgres array can have.
const maxDimensions = 6

// Token is a step through an array's text.
type Token uint8

// The tokens: the two braces, and an element.
const (
	Open Token = iota
	Close
	Element
)

// WalkArray visits the tokens of an array such as {{1,NULL},{"a b",4}}, and skips
// bounds such as [0:1]=. It reports whether the text is well formed and every visit
// returned true. The value is nil for NULL and for a brace, and visit borrows it.
func WalkArray(text []byte, delimiter byte, scratch *[]byte, visit func(token Token, value []byte) bool) bool {
	if len(text) > 0 && text[0] == '[' {
		_, text, _ = bytes.Cut(text, []byte{'='})
	}
	depth, mark := 0, len(*scratch)
	for token := Open; len(text) > 0; {
		closes := text[0] == '}' && depth > 0
		if token != Open && !closes {
			if text[0] != delimiter || len(text) == 1 {
				return false
			}
			text = text[1:]
		}
		var value []byte
		rest := text[1:]
		switch {
		case closes:
			token = Close
			depth--
		case text[0] == '{' && depth < maxDimensions:
			token = Open
			depth++
		case depth == 0:
			return false
		case text[0] == '"':
			token = Element
			if value, rest = unquote(scratch, text); value == nil {
				return false
			}
		default:
			token = Element
			if value, rest = cutBare(text, delimiter, &endsBareElement); value == nil {
				return false
			}
			if string(value) == "NULL" {
				value = nil
			}
		}
		ok := visit(token, value)
		text, *scratch = rest, (*scratch)[:mark]
		if !ok || depth == 0 {
			return ok && len(text) == 0
		}
	}
	return false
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

// SoleElement returns the element of an array that has exactly one, such as
// pg_attribute.attmissingval. Nil is NULL.
func SoleElement(text string) (element []byte) {
	const noDelimiter = 0 // an unquoted box holds commas
	WalkArray([]byte(text), noDelimiter, new([]byte), func(token Token, value []byte) bool {
		element = value
		return token == Open
	})
	return element
}
