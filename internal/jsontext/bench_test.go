package jsontext_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	library "github.com/go-json-experiment/json/jsontext"

	"github.com/pgwake/pgwake/internal/jsontext"
)

// The library here is the one that is to become encoding/json/jsontext.

func race(b *testing.B, text string, ways map[string]func(dst, text []byte) []byte) {
	for name, way := range ways {
		b.Run(name, func(b *testing.B) {
			var out []byte
			input := []byte(text)
			for b.Loop() {
				out = way(out[:0], input)
			}
		})
	}
}

func BenchmarkString(b *testing.B) {
	race(b, "c33367701511b4f6020ec61ded352059 0b4e7a0e5fe84ad35fb5f95b9ceeac79", map[string]func(dst, text []byte) []byte{
		"ours": jsontext.AppendString,
		"library": func(dst, text []byte) []byte {
			dst, _ = library.AppendQuote(dst, text)
			return dst
		},
	})
}

func BenchmarkCompact(b *testing.B) {
	const object = `{"items": 3, "channel": "web", "tags": ["gift", "express"], "total": 7767.86}`
	asWritten := []library.Options{library.AllowDuplicateNames(true), library.PreserveRawStrings(true)}
	race(b, "["+strings.Repeat(object+", ", 3)+object+"]", map[string]func(dst, text []byte) []byte{
		"ours": func(dst, text []byte) []byte {
			dst, _ = jsontext.AppendCompact(dst, text)
			return dst
		},
		"library": func(dst, text []byte) []byte {
			dst, _ = library.AppendFormat(dst, text, asWritten...)
			return dst
		},
		"encoding/json": func(dst, text []byte) []byte {
			out := bytes.NewBuffer(dst)
			_ = json.Compact(out, text)
			return out.Bytes()
		},
	})
}
