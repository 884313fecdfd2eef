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
	c := compactor{out: dst, text: text}
	if !c.value(0) || c.peek() != 0 || c.at < len(text) {
		return dst, false
	}
	return append(c.out, text[c.copied:]...), true
}

// compactor has read text up to at, and has put the part before copied in out.
// A method that returns a bool reports whether it could read what it is named for.
type compactor struct {
	out, text  []byte
	copied, at int
}

var isSpace = [256]bool{' ': true, '\n': true, '\t': true, '\r': true}

// peek drops white space and returns the next byte, or 0 at the end.
func (c *compactor) peek() byte {
	for ; uint(c.at) < uint(len(c.text)); c.at++ {
		if next := c.text[c.at]; !isSpace[next] {
			return next
		}
		c.out = append(c.out, c.text[c.copied:c.at]...)
		c.copied = c.at + 1
	}
	return 0
}

func (c *compactor) someBytes(n int) bool {
	c.at += n
	return n > 0
}

func (c *compactor) mark(want byte) bool { return c.peek() == want && c.someBytes(1) }

func (c *compactor) value(depth int) bool {
	switch c.peek() {
	case '"':
		return c.string()
	case '{':
		return c.members('}', depth+1)
	case '[':
		return c.members(']', depth+1)
	case 't', 'f', 'n':
		for _, word := range [...]string{"true", "false", "null"} {
			if bytes.HasPrefix(c.text[c.at:], []byte(word)) {
				return c.someBytes(len(word))
			}
		}
	}
	return c.someBytes(numberPrefix(c.text[c.at:]))
}

func (c *compactor) members(closer byte, depth int) bool {
	c.at++ // the opening bracket
	if depth > MaxDepth {
		return false
	}
	for more := c.peek() != closer; more; more = c.mark(',') {
		named := closer == ']' || c.peek() == '"' && c.string() && c.mark(':')
		if !named || !c.value(depth) {
			return false
		}
	}
	return c.mark(closer)
}

func (c *compactor) string() bool {
	c.at++ // the opening quote
	for {
		c.at += plainPrefix(c.text[c.at:])
		switch next := byteAt(c.text, c.at); {
		case next == '"':
			return c.someBytes(1)
		case next >= utf8.RuneSelf:
			var rest []byte
			c.out = append(c.out, c.text[c.copied:c.at]...)
			c.out, rest = appendNonASCII(c.out, c.text[c.at:])
			c.at = len(c.text) - len(rest)
			c.copied = c.at
		case !c.someBytes(escapePrefix(c.text[c.at:])):
			return false
		}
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
	if byteAt(text, 0) == '-' {
		start = 1
	}
	end := skipDigits(text, start)
	if end == start || text[start] == '0' && end > start+1 {
		return 0
	}
	if byteAt(text, end) == '.' {
		start = end + 1
		if end = skipDigits(text, start); end == start {
			return 0
		}
	}
	if byteAt(text, end)|0x20 == 'e' {
		start = end + 1
		if sign := byteAt(text, start); sign == '+' || sign == '-' {
			start++
		}
		if end = skipDigits(text, start); end == start {
			return 0
		}
	}
	return end
}

func skipDigits(text []byte, at int) int {
	for uint(at) < uint(len(text)) && text[at]-'0' <= 9 {
		at++
	}
	return at
}

// byteAt returns 0 past the end of text.
func byteAt(text []byte, at int) byte {
	if uint(at) < uint(len(text)) {
		return text[at]
	}
	return 0
}
