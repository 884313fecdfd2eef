package event

import (
	"bytes"
	"slices"
)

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
