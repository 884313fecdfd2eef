package pgtext

import "bytes"

// maxDimensions is the most that a Postgres array can have.
const maxDimensions = 6

// Token is a piece of an array's text. Punctuation has the value that JSON writes for it.
type Token byte

// The tokens.
const (
	Open      Token = '['
	Close     Token = ']'
	Delimiter Token = ','
	Element   Token = 0
)

// WalkArray visits the tokens of an array such as {{1,NULL},{"a b",4}}, and skips
// bounds such as [0:1]=. It reports whether the text is well formed and every visit
// returned true. The value is nil for NULL and for punctuation, and visit borrows it.
func WalkArray(text []byte, delimiter byte, scratch *[]byte, visit func(token Token, value []byte) bool) bool {
	if len(text) > 0 && text[0] == '[' {
		_, text, _ = bytes.Cut(text, []byte{'='})
	}
	depth, mark := 0, len(*scratch)
	for token := Open; len(text) > 0; {
		var value []byte
		first, rest := text[0], text[1:]
		afterValue := token == Element || token == Close
		switch {
		case first == '{' && !afterValue && depth < maxDimensions:
			token = Open
			depth++
		case depth == 0:
			return false
		case first == '}' && token != Delimiter:
			token = Close
			depth--
		case first == delimiter && afterValue:
			token = Delimiter
		default:
			token = Element
			value, rest = cutValue(scratch, text, delimiter, &endsBareElement)
			if value == nil || afterValue {
				return false
			}
			if first != '"' && string(value) == "NULL" {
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
