package pgtext

import "errors"

var errMalformed = errors.New("text is not a Postgres record or range")

// AppendFields appends the fields of a record such as (1,"a b",) to dst. Nil is
// NULL. The values borrow record or *scratch.
//
// Postgres prints () both for a record without fields and for one whose only
// field is NULL. AppendFields gives one NULL; the caller knows which it is.
func AppendFields(dst [][]byte, scratch *[]byte, record []byte) ([][]byte, error) {
	if len(record) < 2 || record[0] != '(' || record[len(record)-1] != ')' {
		return dst, errMalformed
	}
	return appendList(dst, scratch, record[1:len(record)-1])
}

// AppendBounds appends the two bounds of a range such as [1,"a b") to dst, or
// none if the range is empty. Nil is unbounded. The values borrow text or *scratch.
func AppendBounds(dst [][]byte, scratch *[]byte, text []byte) ([][]byte, error) {
	if string(text) == "empty" {
		return dst, nil
	}
	if len(text) < len("(,)") {
		return dst, errMalformed
	}
	bounds, err := appendList(dst, scratch, text[1:len(text)-1])
	if err != nil || len(bounds) != len(dst)+2 {
		return dst, errMalformed
	}
	return bounds, nil
}

// appendList splits what stands between the brackets of a record or a range.
func appendList(dst [][]byte, scratch *[]byte, rest []byte) ([][]byte, error) {
	for {
		var value []byte
		if len(rest) > 0 && rest[0] == '"' {
			value, rest = unquote(scratch, rest)
		} else {
			value, rest = cutBare(rest, ',', &endsBareField)
		}
		dst = append(dst, value)
		if len(rest) == 0 {
			return dst, nil
		}
		if rest[0] != ',' {
			return dst, errMalformed
		}
		rest = rest[1:]
	}
}

var endsBareField = [256]bool{'"': true, '\\': true, '(': true, ')': true}

// cutBare splits an unquoted value off the start of text. If there is none, the
// value is nil and the rest is all of text.
func cutBare(text []byte, delimiter byte, ends *[256]bool) (value, rest []byte) {
	end := 0
	for end < len(text) && text[end] != delimiter && !ends[text[end]] {
		end++
	}
	if end == 0 {
		return nil, text
	}
	return text[:end:end], text[end:]
}

// unquote does the same for a quoted value. It undoes both a record's doubled
// quotes and an array's backslashes.
func unquote(scratch *[]byte, text []byte) (value, rest []byte) {
	buffer, from := *scratch, 1
	for i := 1; i < len(text); i++ {
		c := text[i]
		if c != '"' && c != '\\' {
			continue
		}
		if c == '\\' || i+1 < len(text) && text[i+1] == '"' {
			buffer = append(buffer, text[from:i]...)
			i++
			from = i
			continue
		}
		if from == 1 {
			return text[1:i:i], text[i+1:]
		}
		buffer = append(buffer, text[from:i]...)
		value = buffer[len(*scratch):len(buffer):len(buffer)]
		*scratch = buffer
		return value, text[i+1:]
	}
	return nil, text
}
