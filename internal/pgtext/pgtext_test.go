package pgtext_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/internal/pgtext"
)

func show(value []byte) string {
	if value == nil {
		return "∅"
	}
	return "<" + string(value) + ">"
}

func fields(text string) string {
	values, err := pgtext.AppendFields(nil, new([]byte), []byte(text))
	if err != nil {
		return "malformed"
	}
	shown := ""
	for _, value := range values {
		shown += show(value)
	}
	return shown
}

func elements(text string, delimiter byte) (shown string) {
	ok := pgtext.WalkArray([]byte(text), delimiter, new([]byte), func(token pgtext.Token, value []byte) bool {
		switch token {
		case pgtext.Open:
			shown += "["
		case pgtext.Close:
			shown += "]"
		case pgtext.Element:
			shown += show(value)
		}
		return true
	})
	if !ok {
		return "malformed"
	}
	return shown
}

func TestRecords(t *testing.T) {
	for text, want := range map[string]string{
		`(1,"a b",)`: "<1><a b>∅", `()`: "∅", `(,)`: "∅∅", `("",NULL)`: "<><NULL>",
		`("""","a\\b","(1,""x y"")")`: `<"><a\b><(1,"x y")>`,
	} {
		require.Equal(t, want, fields(text), text)
	}
	for _, text := range []string{``, `(`, `1,2`, `("a)`, `("a\)`, `("a"b)`, `(a"b")`, `((1))`} {
		require.Equal(t, "malformed", fields(text), text)
	}
}

func TestArrays(t *testing.T) {
	for text, want := range map[string]string{
		`{}`: "[]", `{NULL,"NULL",""}`: "[∅<NULL><>]", `[0:1]={1,2}`: "[<1><2>]",
		`{{1,2},{3,4}}`: "[[<1><2>][<3><4>]]", `{"a\"\\","{"}`: `[<a"\><{>]`, `{{{{{{1}}}}}}`: "[[[[[[<1>]]]]]]",
	} {
		require.Equal(t, want, elements(text, ','), text)
	}
	require.Equal(t, "[<(1,1),(0,0)><(2,2),(1,1)>]", elements(`{(1,1),(0,0);(2,2),(1,1)}`, ';'))
	for _, text := range []string{``, `1 2`, `{`, `}`, `{1,}`, `{,1}`, `{1}}`, `{1}{2}`, `{"a}`, `[0:1]`, `{{{{{{{1}}}}}}}`} {
		require.Equal(t, "malformed", elements(text, ','), text)
	}
}

func TestFieldsDoNotAllocate(t *testing.T) {
	var values [][]byte
	var scratch []byte
	record := []byte(`(1,"a ""b""",,"{""c"": 1}")`)
	require.Zero(t, testing.AllocsPerRun(10, func() {
		scratch = scratch[:0]
		values, _ = pgtext.AppendFields(values[:0], &scratch, record)
	}))
}

func FuzzRecord(f *testing.F) {
	f.Add(`(1,"a ""b""",)`, `\"`)
	f.Fuzz(func(t *testing.T, a, b string) {
		input := []byte(a)
		_, _ = pgtext.AppendFields(nil, new([]byte), input)
		require.True(t, bytes.Equal(input, []byte(a)), "the input was altered")
		escape := strings.NewReplacer(`"`, `""`, `\`, `\\`).Replace
		require.Equal(t, "<"+a+">∅<"+b+">", fields(`("`+escape(a)+`",,"`+escape(b)+`")`))
	})
}

func FuzzArray(f *testing.F) {
	f.Add(`[1:2]={{1,NULL},{"a\"",4}}`, `"`)
	f.Fuzz(func(t *testing.T, a, b string) {
		require.NotEmpty(t, elements(a, ','))
		escape := strings.NewReplacer(`"`, `\"`, `\`, `\\`).Replace
		require.Equal(t, "[<"+a+">∅<"+b+">]", elements(`{"`+escape(a)+`",NULL,"`+escape(b)+`"}`, ','))
	})
}

func TestRangeBounds(t *testing.T) {
	for text, want := range map[string][][]byte{
		`empty`: nil, `(,)`: {nil, nil}, `[1,"a ""b")`: {[]byte("1"), []byte(`a "b`)}, `["",]`: {{}, nil},
	} {
		got, err := pgtext.AppendBounds(nil, new([]byte), []byte(text))
		require.NoError(t, err, text)
		require.Equal(t, want, got, text)
	}
	for _, text := range []string{``, `[]`, `[1]`, `[1,2,3]`, `["1,2]`} {
		_, err := pgtext.AppendBounds(nil, new([]byte), []byte(text))
		require.Error(t, err, text)
	}
}

func TestSoleElement(t *testing.T) {
	for text, want := range map[string]string{
		`{7}`: "<7>", `{""}`: "<>", `{NULL}`: "∅", `{"{1,\"a\\\\\"}"}`: `<{1,"a\\"}>`, `{(1,1),(0,0)}`: "<(1,1),(0,0)>",
	} {
		require.Equal(t, want, show(pgtext.SoleElement(text)), text)
	}
}

func TestAVisitCanStopTheWalk(t *testing.T) {
	notTwo := func(_ pgtext.Token, value []byte) bool { return string(value) != "2" }
	for text, want := range map[string]bool{`{}`: true, `{{1},{NULL}}`: true, `{{1},{2}}`: false, `{1`: false} {
		require.Equal(t, want, pgtext.WalkArray([]byte(text), ',', new([]byte), notTwo), text)
	}
}
