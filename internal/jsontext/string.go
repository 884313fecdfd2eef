package jsontext

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"unicode/utf8"
)

const badByteMark = '\ufdd0'

// AppendString appends text as a JSON string.
func AppendString(dst, text []byte) []byte {
	dst = append(dst, '"')
	for {
		n := plainPrefix(text)
		dst = append(dst, text[:n]...)
		if n == len(text) {
			return append(dst, '"')
		}
		text = text[n:]
		if text[0] < utf8.RuneSelf {
			dst = appendEscape(dst, rune(text[0]))
			text = text[1:]
		} else {
			dst, text = appendNonASCII(dst, text)
		}
	}
}

// Quote returns text as a JSON string.
func Quote(text string) string { return string(AppendString(nil, []byte(text))) }

// plain marks the bytes that stand for themselves in a JSON string.
var plain = func() (table [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

// plainPrefix counts the plain bytes that text starts with, eight at a time.
func plainPrefix(text []byte) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	n := 0
	for ; n+8 <= len(text); n += 8 {
		// Each subtraction sets the high bit of a byte that is below its bound.
		// A borrow can flag a later byte too, but never an earlier one.
		w := binary.LittleEndian.Uint64(text[n:])
		if found := (w | (w - ones*' ') | ((w ^ (ones * '"')) - ones) | ((w ^ (ones * '\\')) - ones)) & highs; found != 0 {
			return n + bits.TrailingZeros64(found)/8
		}
	}
	for n < len(text) && plain[text[n]] {
		n++
	}
	return n
}

func appendEscape(dst []byte, c rune) []byte {
	const digits = "0123456789abcdef"
	switch c {
	case '"', '\\':
		return append(dst, '\\', byte(c))
	case '\n':
		return append(dst, `\n`...)
	case '\r':
		return append(dst, `\r`...)
	case '\t':
		return append(dst, `\t`...)
	}
	return append(dst, '\\', 'u', digits[c>>12], digits[c>>8&15], digits[c>>4&15], digits[c&15])
}

// appendNonASCII moves the bytes above ASCII that text starts with to dst.
func appendNonASCII(dst, text []byte) (out, rest []byte) {
	for len(text) > 0 && text[0] >= utf8.RuneSelf {
		r, size := utf8.DecodeRune(text)
		switch {
		case size == 1, r == badByteMark && startsWithLatin1(text[size:]):
			dst = appendEscape(append(dst, `\ufdd0`...), rune(text[0]))
			size = 1
		// Some readers of lines break at these three.
		case r == '\u0085', r == '\u2028', r == '\u2029':
			dst = appendEscape(dst, r)
		default:
			dst = append(dst, text[:size]...)
		}
		text = text[size:]
	}
	return dst, text
}

func startsWithLatin1(text []byte) bool {
	r, _ := utf8.DecodeRune(text)
	return r >= 0x80 && r <= 0xff
}

// AppendNonZero appends n, or null if it is zero.
func AppendNonZero(dst []byte, n uint64) []byte {
	if n == 0 {
		return append(dst, "null"...)
	}
	return strconv.AppendUint(dst, n, 10)
}
