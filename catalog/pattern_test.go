package catalog

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func TestChoose(t *testing.T) {
	var tables []*Table
	for _, name := range [][2]string{{"public", "orders"}, {"public", "Orders"}, {"public", "Odd Name"}, {"public", "Users"},
		{"public", "a.b"}, {"sales", "orders"}, {"sales", "leads"}, {"old", "leads"}} {
		tables = append(tables, &Table{OID: uint32(len(tables)), Schema: name[0], Name: name[1], Kind: "r"})
	}
	for pattern, want := range map[string]string{
		"orders":           "public.orders",
		" PUBLIC.ORDERS ":  "public.orders",
		`"Orders"`:         "public.Orders",
		"users":            "public.Users",
		"Odd Name":         "public.Odd Name",
		`public."a.b"`:     "public.a.b",
		"sales.*":          "sales.orders sales.leads",
		"*.leads":          "sales.leads old.leads",
		"leads":            "Selection.Tables leads could mean sales.leads or old.leads; name one in full, or use * for all",
		"user":             `Selection.Tables user matches no table; did you mean public."Users"?`,
		`"ord*"`:           `Selection.Tables "ord*" matches no table; did you mean public."Orders" or public.orders or sales.orders?`,
		`"orders`:          `Selection.Tables "orders: "orders has a double quote that is not closed`,
		"shop.sales.leads": "Selection.Tables shop.sales.leads: shop.sales.leads has too many dots; write SCHEMA.TABLE, and put a name that has a dot in double quotes",
	} {
		chosen, err := Selection{Tables: []string{pattern}}.Choose(tables)
		var got []string
		for _, table := range chosen {
			got = append(got, table.String())
		}
		if err != nil {
			got = []string{err.Error()}
		}
		require.Equal(t, want, strings.Join(got, " "), pattern)
	}
}

// Any text parses or is refused, and a name that is spelled out matches itself alone.
func FuzzPattern(f *testing.F) {
	for _, seed := range []string{"orders", `a"b`, "a.b", "*", " x ", "(?i)\\", "İ"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		_, _ = ParsePattern(name)
		if name == "" || len(name) > 63 || !utf8.ValidString(name) {
			return
		}
		pattern, err := ParsePattern(spell("public", name))
		require.NoError(t, err)
		require.True(t, pattern.Match("public", name))
		require.False(t, pattern.Match("public", name+"x"))
	})
}
