package values_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/tests/rig"
)

// sample is a value: its type, its input text, and its JSON.
type sample struct{ kind, text, json string }

const null = "\x00"

const (
	extensions = "create extension hstore; create extension citext"
	ownTypes   = `create type mood as enum ('sad', 'so, "so"', 'NULL');
		create domain positive as int check (value > 0); create domain blob as bytea; create domain flag as bool;
		create type pair as (n positive, "the name" text, moods mood[]); create type nest as (p pair, at timestamptz, doc jsonb);
		create type textrange as range (subtype = text);`
)

var thousandDigits = strings.Repeat("1234567890", 60) + "." + strings.Repeat("0987654321", 40)

// fractions are the types that wal2json cannot carry.
var fractions = []sample{
	{"float8", "NaN", `"NaN"`}, {"float8", "Infinity", `"Infinity"`}, {"float4", "-Infinity", `"-Infinity"`},
	{"float8", "-0", `-0`}, {"float4", "0.1", `0.1`}, {"float8", "5e-324", `5e-324`}, {"float8", "1.7976931348623157e308", `1.7976931348623157e+308`},
	{"numeric", "NaN", `"NaN"`}, {"numeric(6,2)", "12.5", `"12.50"`}, {"numeric", "-0.000", `"0.000"`}, {"numeric", thousandDigits, `"` + thousandDigits + `"`},
}

var others = []sample{
	{"bool", "t", `true`}, {"flag", "f", `false`}, {"int2", "-32768", `-32768`}, {"oid", "4294967295", `4294967295`},
	{"int8", "9223372036854775807", `9223372036854775807`}, {"int8", "-9223372036854775808", `-9223372036854775808`},
	{"money", "-1234.5", `"-$1,234.50"`}, {"positive", "7", `7`},

	{"date", "2027-01-02", `"2027-01-02"`}, {"date", "infinity", `"infinity"`}, {"date", "0044-03-15 BC", `"0044-03-15 BC"`}, {"date", "10000-01-01", `"10000-01-01"`},
	{"timestamp", "2027-01-02 06:48:19.12", `"2027-01-02T06:48:19.12"`}, {"timestamp", "-infinity", `"-infinity"`},
	{"timestamp", "10000-01-01", `"10000-01-01 00:00:00"`}, {"timestamptz", "2027-01-02 08:48:19.12+02", `"2027-01-02T06:48:19.12Z"`},
	{"timestamptz", "0044-03-15 00:00+00 BC", `"0044-03-15 00:00:00+00 BC"`}, {"time", "24:00:00", `"24:00:00"`}, {"timetz", "12:00+05:45", `"12:00:00+05:45"`},
	{"interval", "-1 year 2 days -3.5 seconds", `"P-1Y2DT-3.5S"`}, {"interval", "0", `"PT0S"`},

	{"text", "", `""`}, {"text", null, `null`}, {"text", "NULL", `"NULL"`}, {"text", `\N`, `"\\N"`},
	{"text", "a\tb\\c\n\\.\r\n\"(,)' 🌍\x01", `"a\tb\\c\n\\.\r\n\"(,)' 🌍\u0001"`}, {"char(4)", "a", `"a   "`}, {`"char"`, "x", `"x"`}, {"name", "n", `"n"`},
	{"bytea", `\x00ff`, `"AP8="`}, {"bytea", "", `""`}, {"blob", `\x5c78`, `"XHg="`},
	{"json", "null", `null`}, {"jsonb", "null", `null`}, {"jsonb", null, `null`}, {"jsonb", `"true"`, `"true"`}, {"jsonb", "true", `true`},
	{"json", "{\"a\": 1.10,\n \"a\": [1e400, \"x y\"]}", `{"a":1.10,"a":[1e400,"x y"]}`},
	{"jsonb", `{"n": 12345678901234567890.10}`, `{"n":12345678901234567890.10}`},

	{"int[]", "{}", `[]`}, {"text[]", `{NULL,"NULL","","a\"b\\"}`, `[null,"NULL","","a\"b\\"]`}, {"int[]", "{{1,NULL},{3,4}}", `[[1,null],[3,4]]`},
	{"int[]", "[0:1]={1,2}", `[1,2]`}, {"box[]", "{(1,1),(0,0);(3,3),(2,2)}", `["(1,1),(0,0)","(3,3),(2,2)"]`}, {"float8[]", "{NaN,-0}", `["NaN",-0]`},
	{"mood", `so, "so"`, `"so, \"so\""`}, {"mood[]", `{sad,"NULL",NULL}`, `["sad","NULL",null]`}, {"positive[]", "{1,2}", `[1,2]`},
	{"bytea[]", `{"\\x00"}`, `["AA=="]`}, {"jsonb[]", `{"{\"a\": null}",NULL}`, `[{"a":null},null]`},
	{"pair", "(,,)", `{"n":null,"the name":null,"moods":null}`}, {"pair[]", `{"(1,\"\",{sad})",NULL}`, `[{"n":1,"the name":"","moods":["sad"]},null]`},
	{"nest", `("(2,""a b"",{})",2027-01-02 00:00+00,[1])`, `{"p":{"n":2,"the name":"a b","moods":[]},"at":"2027-01-02T00:00:00Z","doc":[1]}`},

	{"int4range", "[1,5]", `"[1,6)"`}, {"int4range", "empty", `"empty"`}, {"textrange", `["a b",)`, `"[\"a b\",)"`},
	{"tstzrange", "[2027-01-02 02:00+02,)", `"[\"2027-01-02 00:00:00+00\",)"`},
	{"hstore", `a=>NULL`, `"\"a\"=>NULL"`}, {"citext", "Ada", `"Ada"`}, {"bit(4)", "0101", `"0101"`}, {"varbit", "", `""`},
	{"xml", "text <a b='1'/>", `"text <a b='1'/>"`}, {"tsvector", "b:2A a:1", `"'a':1 'b':2A"`}, {"tsquery", "a & !b", `"'a' & !'b'"`},
	{"uuid", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", `"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"`}, {"inet", "192.0.2.1/24", `"192.0.2.1/24"`},
	{"macaddr", "08002b010203", `"08:00:2b:01:02:03"`}, {"point", "(0.1,NaN)", `"(0.1,NaN)"`}, {"pg_lsn", "0/16B3748", `"0/16B3748"`},
	{"int2vector", "1 2", `"1 2"`},
}

// since14 need Postgres 14.
var since14 = []sample{{"numeric", "-Infinity", `"-Infinity"`}, {"int4multirange", "{[1,2],[5,7)}", `"{[1,3),[5,7)}"`}}

// requireSamples takes every sample through a first copy, an insert, an update
// and a delete, in tables with a key and in one without.
func requireSamples(m mirror) {
	m.T.Helper()
	tables := map[string][]sample{"fractions": fractions, "others": others, "keyless": others}
	if m.Server.Version >= 14 {
		tables["since14"] = since14
	}
	m.prepare(extensions)
	script := ownTypes
	for name, samples := range tables {
		columns, values := "id int primary key, n int", "1, 0"
		if name == "keyless" {
			columns = "id int, n int"
		}
		for i, s := range samples {
			columns += fmt.Sprintf(", c%d %s", i, s.kind)
			values += ", " + literal(s.text)
		}
		script += fmt.Sprintf("create table %[1]s (%[2]s); insert into %[1]s values (%[3]s);", name, columns, values)
	}
	m.Exec(script + "alter table keyless replica identity full")
	m.Flags = append(m.Flags, "--before")

	for _, step := range []struct {
		sql            string
		keyed, keyless []event.Op
	}{
		{"select from %s", []event.Op{event.Snapshot}, []event.Op{event.Snapshot}},
		{`insert into %[1]s select (r #= '"id"=>"2"').* from %[1]s r`, []event.Op{event.Insert}, []event.Op{event.Insert}},
		{"update %s set n = 1 where id = 1", []event.Op{event.Update}, []event.Op{event.Delete, event.Insert}},
		{"delete from %s where id = 2", []event.Op{event.Delete}, []event.Op{event.Delete}},
	} {
		want, got := map[string][]event.Op{}, map[string][]event.Op{}
		for name := range tables {
			m.Exec(fmt.Sprintf(step.sql, name))
			want[name] = step.keyed
		}
		want["keyless"] = step.keyless
		for _, e := range m.Sync().Of(event.Snapshot, event.Insert, event.Update, event.Delete) {
			got[e.Table] = append(got[e.Table], e.Op)
			require.Equal(m.T, e.Op == event.Update || e.Op == event.Delete, e.Before != nil)
			for _, row := range []event.Values{e.Before, e.After} {
				for i := 0; row != nil && i < len(tables[e.Table]); i++ {
					s := tables[e.Table][i]
					require.Equal(m.T, s.json, string(row[fmt.Sprint("c", i)]), "%s %q in a %s of %s", s.kind, s.text, e.Op, e.Table)
				}
			}
		}
		require.Equal(m.T, want, got)
		for name := range tables {
			m.requireExact(name)
		}
	}
}

func literal(text string) string {
	if text == null {
		return "null"
	}
	return pg.Literal(text)
}

func TestEveryType(t *testing.T) {
	eachMode(t, func(_ *testing.T, m mirror) {
		requireSamples(m)
		m.requireCarried("fractions", "others", "keyless")
	})
}

func TestEncodings(t *testing.T) {
	for encoding, want := range map[string]string{"LATIN1": `"café"`, "SQL_ASCII": `"caf\ufdd0\u00e9"`} {
		t.Run(encoding, func(t *testing.T) {
			rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
				options := "encoding '" + encoding + "' locale 'C'"
				m := newMirror(rig.New(t, r.Server.Database(t, options), r.Mode), options)
				const cafe = `convert_from('\x636166e9', 'SQL_ASCII')`
				key := strings.Trim(want, `"`)
				m.step(`create table "é" (k text primary key, "ü" text[]); insert into "é" values (`+cafe+`, null), ('a', null)`, "snapshot é "+key, "snapshot é a")
				m.Exec(`update "é" set "ü" = array[k] where k <> 'a'`)
				require.Equal(t, "["+want+"]", string(m.Sync()[0].After["ü"]))
				m.requireExact(`"é"`)
				m.step(`delete from "é" where k <> 'a'`, "delete é "+key)
				m.requireExact(`"é"`)
				m.requireCarried()
			})
		})
	}
}

func TestGeneratedColumns(t *testing.T) {
	eachMode(t, func(t *testing.T, m mirror) {
		m.Flags = append(m.Flags, "--before")
		kind := "stored"
		if m.Server.Version >= 18 {
			kind = "virtual"
		}
		m.Seed(`create table t (id int primary key, price numeric(6,1) generated always as (n / 3.0) stored, n int, large text,
				size int generated always as (length(large) + n) stored, shout text generated always as (upper(left(large, 2)) || n::text) ` + kind + `);
			alter table t alter large set storage external; insert into t (id, n, large) values (1, 1, repeat('a', 9000))`)
		generated := func(row event.Values) string {
			return fmt.Sprintf("%s %s %s", row["price"], row["size"], row["shout"])
		}
		m.Exec("update t set n = 2; insert into t (id) values (2)")
		events := m.Sync()
		require.Equal(t, []string{"update t 1", "insert t 2"}, events.Brief())
		require.Equal(t, `"0.3" 9001 "AA1"`, generated(events[0].Before))
		require.Equal(t, `"0.7" 9002 "AA2"`, generated(events[0].After))
		require.Equal(t, "null null null", generated(events[1].After))
		m.requireExact("t")
		m.Exec("delete from t where id = 1")
		require.Equal(t, `"0.7" 9002 "AA2"`, generated(m.Sync()[0].Before))
		m.requireCarried("t")
	})
}
