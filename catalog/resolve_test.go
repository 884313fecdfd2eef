package catalog

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// database reads tables written as "OID name column,column". A column's place is its attnum.
func database(lines ...string) (tables []*Table) {
	for _, line := range lines {
		t := &Table{Schema: "public", Kind: "r"}
		var columns string
		_, _ = fmt.Sscan(line, &t.OID, &t.Name, &columns)
		leaf := Leaf{OID: t.OID}
		for name := range strings.SplitSeq(columns, ",") {
			t.Attributes++
			t.Columns = append(t.Columns, Column{Attnum: int16(t.Attributes), Name: name})
			leaf.Columns, leaf.Attnums = append(leaf.Columns, name), append(leaf.Attnums, int16(t.Attributes))
		}
		t.Leaves = []Leaf{leaf}
		tables = append(tables, t)
	}
	return tables
}

func resolve(t *testing.T, s Selection, tables []*Table, memory Memory) *Resolution {
	resolution, err := s.Resolve("source", tables, memory)
	require.NoError(t, err)
	return resolution
}

// sent spells what each table sends as it is, with a ? if it has a filter.
func sent(resolution *Resolution) string {
	var tables []string
	for _, choice := range resolution.Choices {
		var columns []string
		for _, column := range choice.Columns {
			if choice.Treatments[column.Attnum] == "" {
				columns = append(columns, column.Name)
			}
		}
		text := choice.Name + ":" + strings.Join(columns, ",")
		if choice.Filter != "" {
			text += "?"
		}
		tables = append(tables, text)
	}
	return strings.Join(tables, " ")
}

func TestWhereRulesGo(t *testing.T) {
	const users = "1 users id,name,email"
	hash, filter := Selection{Hash: []string{"users.email"}}, Selection{Filters: []string{"users:id > 1"}}
	for name, c := range map[string]struct {
		selection     Selection
		before, after []string
		want          string
	}{
		"renamed":               {hash, []string{users}, []string{"1 people id,name,mail"}, "people:id,name"},
		"names swapped":         {hash, []string{users}, []string{"1 users id,email,name"}, "users:id"},
		"copied and dropped":    {hash, []string{users}, []string{"2 spare id,name,email,more"}, "spare:id,name,more"},
		"unrelated":             {hash, []string{users}, []string{users, "2 shops id,email"}, "users:id,name shops:id,email"},
		"alike from the start":  {hash, []string{users, "2 staff id,name,email"}, nil, "users:id,name staff:id,name,email"},
		"a backup at the start": {hash, []string{users, "2 Users_Old id,email"}, nil, "users:id,name Users_Old:id"},
		"filter to a copy":      {filter, []string{users}, []string{users, "2 users_new id,name,email"}, "users:id,name,email? users_new:id,name,email?"},
		"filter to no stranger": {filter, []string{users}, []string{users, "2 staff id,name,email"}, "users:id,name,email? staff:id,name,email"},
		"filter to no rebuild": {filter, []string{users, "2 users_all id,name,email"}, []string{users, "3 users_all id,name,email"},
			"users:id,name,email? users_all:id,name,email"},
		"excluded and renamed": {Selection{ExcludeTables: []string{"users"}}, []string{users, "2 t id"}, []string{"1 people id", "2 t id"}, "t:id"},
		"excluded and swapped in": {Selection{ExcludeTables: []string{"next"}}, []string{users, "2 next id"}, []string{"2 users id"},
			"users:id"},
	} {
		resolution := resolve(t, c.selection, database(c.before...), Memory{})
		if c.after != nil {
			resolution = resolve(t, c.selection, database(c.after...), resolution.Memory)
		}
		require.Equal(t, c.want, sent(resolution), name)
	}
}

func TestWhatIsWider(t *testing.T) {
	tables := database("1 users id,email", "2 orders id")
	list := func(items ...string) []string { return items }
	for name, c := range map[string]struct {
		was, now Selection
		wider    bool
	}{
		"a table fewer":           {Selection{Tables: list("users", "orders")}, Selection{Tables: list("users")}, false},
		"another table":           {Selection{Tables: list("users")}, Selection{Tables: list("orders")}, false},
		"all tables":              {Selection{Tables: list("users", "orders")}, Selection{}, true},
		"stronger":                {Selection{Hash: list("*.email")}, Selection{Redact: list("*.email")}, false},
		"weaker":                  {Selection{ExcludeColumns: list("users.email")}, Selection{Hash: list("users.email")}, true},
		"a wildcard spelled out":  {Selection{Hash: list("*.email")}, Selection{Hash: list("users.email")}, true},
		"an allowlist instead":    {Selection{Hash: list("users.email")}, Selection{Columns: list("users.id")}, false},
		"no allowlist":            {Selection{Columns: list("users.id")}, Selection{Redact: list("users.email")}, true},
		"gone with its table":     {Selection{Hash: list("users.email")}, Selection{Tables: list("orders")}, false},
		"gone as its table comes": {Selection{Tables: list("orders"), Hash: list("users.email")}, Selection{Tables: list("users")}, true},
		"a filter respelled":      {Selection{Filters: list("users:id > 1")}, Selection{Filters: list("public.users: id > 1 ")}, false},
		"a filter more":           {Selection{Filters: list("users:id > 1")}, Selection{Filters: list("users:id > 1", "users:id < 9")}, false},
	} {
		memory := resolve(t, c.was, tables, Memory{}).Memory
		err := memory.CheckNarrow(tables, resolve(t, c.now, tables, memory))
		if c.wider {
			require.ErrorContains(t, err, "Options.AcceptWider", name)
		} else {
			require.NoError(t, err, name)
		}
	}
}
