package jsontext

import (
	"bytes"
	"unicode/utf8"
)

// MaxDepth is how deep a document may nest. It leaves room for an envelope
// within the 10,000 levels that Go's decoder reads.
const MaxDepth = 9000

// AppendCompact appends a JSON document without its white space. Numbers,
// escapes and repeated keys stay as they are. If the text is not JSON or nests
// too deep, it returns dst as it was and false.
func AppendCompact(dst, text []byte) ([]byte, bool) {
	out, rest := compactValue(dst, text, 0)
	if out == nil || len(skipSpace(rest)) > 0 {
		return dst, false
	}
	return out, true
}

// compactValue moves one value from text to dst. Like the functions below it,
// it returns a nil out for text that is not JSON.
func compactValue(dst, text []byte, depth int) (out, rest []byte) {
	text = skipSpace(text)
	if len(text) == 0 {
		return nil, nil
	}
	n := 0
	switch text[0] {
	case '"':
		return compactString(dst, text)
	case '{':
		return compactMembers(dst, text, '}', depth+1)
	case '[':
		return compactMembers(dst, text, ']', depth+1)
	case 't', 'f', 'n':
		for _, word := range [...]string{"true", "false", "null"} {
			if bytes.HasPrefix(text, []byte(word)) {
				n = len(word)
			}
		}
	default:
		n = numberPrefix(text)
	}
	if n == 0 {
		return nil, nil
	}
	return append(dst, text[:n]...), text[n:]
}

func compactMembers(dst, text []byte, closer byte, depth int) (out, rest []byte) {
	if depth > MaxDepth {
		return nil, nil
	}
	dst, text = append(dst, text[0]), skipSpace(text[1:])
	if startsWith(text, closer) {
		return append(dst, closer), text[1:]
	}
	for {
		if closer == '}' {
			if !startsWith(text, '"') {
				return nil, nil
			}
			dst, text = compactString(dst, text)
			text = skipSpace(text)
			if !startsWith(text, ':') {
				return nil, nil
			}
			dst, text = append(dst, ':'), text[1:]
		}
		dst, text = compactValue(dst, text, depth)
		text = skipSpace(text)
		if startsWith(text, closer) {
			return append(dst, closer), text[1:]
		}
		if !startsWith(text, ',') {
			return nil, nil
		}
		dst, text = append(dst, ','), skipSpace(text[1:])
	}
}

func compactString(dst, text []byte) (out, rest []byte) {
	// The first round steps over the opening quote.
	for n := 1; ; n = 0 {
		n += plainPrefix(text[n:])
		if n == len(text) {
			return nil, nil
		}
		if text[n] == '"' {
			return append(dst, text[:n+1]...), text[n+1:]
		}
		dst, text = append(dst, text[:n]...), text[n:]
		if text[0] >= utf8.RuneSelf {
			dst, text = appendNonASCII(dst, text)
			continue
		}
		size := escapePrefix(text)
		if size == 0 {
			return nil, nil
		}
		dst, text = append(dst, text[:size]...), text[size:]
	}
}

// escapePrefix returns the length of the escape that text starts with, or 0.
func escapePrefix(text []byte) int {
	if len(text) < 2 || text[0] != '\\' {
		return 0
	}
	switch text[1] {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return 2
	case 'u':
		if len(text) >= 6 && len(bytes.TrimLeft(text[2:6], "0123456789abcdefABCDEF")) == 0 {
			return 6
		}
	}
	return 0
}

// IsNumber reports whether text is a JSON number.
func IsNumber(text []byte) bool { return len(text) > 0 && numberPrefix(text) == len(text) }

// numberPrefix returns the length of the number that text starts with, or 0.
func numberPrefix(text []byte) int {
	start := 0
	if startsWith(text, '-') {
		start = 1
	}
	end := skipDigits(text, start)
	if end == start || text[start] == '0' && end > start+1 {
		return 0
	}
	if startsWith(text[end:], '.') {
		start = end + 1
		if end = skipDigits(text, start); end == start {
			return 0
		}
	}
	if end < len(text) && text[end]|0x20 == 'e' {
		start = end + 1
		if startsWith(text[start:], '+') || startsWith(text[start:], '-') {
			start++
		}
		if end = skipDigits(text, start); end == start {
			return 0
		}
	}
	return end
}

func skipDigits(text []byte, at int) int {
	for at < len(text) && text[at]-'0' <= 9 {
		at++
	}
	return at
}

func skipSpace(text []byte) []byte {
	for len(text) > 0 && text[0] <= ' ' && (text[0] == ' ' || text[0] == '\n' || text[0] == '\t' || text[0] == '\r') {
		text = text[1:]
	}
	return text
}

func startsWith(text []byte, c byte) bool { return len(text) > 0 && text[0] == c }
