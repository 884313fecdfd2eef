package jsontext_test

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/internal/jsontext"
)

var markedByte = regexp.MustCompile("\ufdd0[\u0080-\u00ff]")

// FuzzString checks that a consumer can get the very bytes back, and so that
// distinct texts stay distinct.
func FuzzString(f *testing.F) {
	for _, seed := range []string{"", "plain and long enough", "a\"b\\c\n\x01\x7f", "caf\xe9", "\x85", "\ufdd0é", "\ufdd0\xe9", "\ufffd", "😀\u2028\u0085", "\xed\xa0\x80"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		quoted := jsontext.Quote(text)
		require.True(t, utf8.ValidString(quoted))
		require.False(t, strings.ContainsAny(quoted, "\n\r\u0085\u2028\u2029"))
		var decoded string
		require.NoError(t, json.Unmarshal([]byte(quoted), &decoded))
		if utf8.ValidString(text) && !markedByte.MatchString(text) {
			require.Equal(t, text, decoded)
		}
		require.Equal(t, text, markedByte.ReplaceAllStringFunc(decoded, func(pair string) string {
			return string([]byte{byte([]rune(pair)[1])})
		}))
	})
}

func FuzzCompact(f *testing.F) {
	for _, seed := range []string{
		"{\"a\": 1,\n \"a\": [1.50, -0, 1E+400, true, null, \"x \\u00e9\\\"\"]}", `{}`, ` [ ] `, "\"\xe9\"",
		``, `{"a"}`, `{"a":}`, `[1,]`, `{,}`, `01`, `1.`, `-`, `1e`, `tru`, `"\x"`, `"\u12"`, "\"\n\"", `1 2`, `[}`, `{1:2}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		got, ok := jsontext.AppendCompact([]byte("x"), text)
		var want bytes.Buffer
		require.Equal(t, json.Compact(&want, text) == nil, ok)
		require.True(t, utf8.Valid(got))
		if utf8.Valid(text) && !bytes.ContainsAny(text, "\ufdd0\u0085\u2028\u2029") {
			require.Equal(t, "x"+want.String(), string(got))
		}
	})
}

func TestDepthLimit(t *testing.T) {
	for depth, want := range map[int]bool{jsontext.MaxDepth: true, jsontext.MaxDepth + 1: false, 1 << 20: false} {
		_, ok := jsontext.AppendCompact(nil, []byte(strings.Repeat("[", depth)+strings.Repeat("]", depth)))
		require.Equal(t, want, ok, depth)
	}
}
