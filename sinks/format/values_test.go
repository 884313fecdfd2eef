package format_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks/format"
	"github.com/pgwake/pgwake/tests/pgtest"
)

// value is a type, an SQL expression, and the JSON that it must give.
type value struct{ sqlType, sql, want string }

var nativeValues = []value{
	{"bool", "true", `true`}, {"bool", "false", `false`}, {"bool", "NULL", `null`},
	{"int2", "-32768", `-32768`}, {"oid", "4294967295", `4294967295`},
	{"int8", "9223372036854775807", `9223372036854775807`}, {"int8", "'-9223372036854775808'", `-9223372036854775808`},
	{"float8", "0.1::float8 + 0.2", `0.30000000000000004`}, {"float8", "'-0'", `-0`}, {"float8", "'5e-324'", `5e-324`},
	{"float4", "3.4028235e38", `3.4028235e+38`}, {"float4", "'NaN'", `"NaN"`},
	{"float8", "'Infinity'", `"Infinity"`}, {"float8", "'-Infinity'", `"-Infinity"`},
	{"numeric(12,2)", "12.5", `"12.50"`}, {"numeric", "'NaN'", `"NaN"`},
	{"numeric", "repeat('9', 1000)::numeric", `"` + strings.Repeat("9", 1000) + `"`},
	{"money", "-1234.5", `"-$1,234.50"`},

	{"text", "''", `""`}, {"text", "NULL", `null`}, {"text", "'NULL'", `"NULL"`},
	{"text", `E'a\tb\\c\n\\.\n"😀\x01'`, `"a\tb\\c\n\\.\n\"😀\u0001"`}, {"char(3)", "'a'", `"a  "`}, {`"char"`, "'x'", `"x"`},
	{"json", `E'{"a": 1.10,\n "a": [1e400, "x  y"]}'`, `{"a":1.10,"a":[1e400,"x  y"]}`}, {"json", "'null'", `null`},
	{"jsonb", `'{"n": 123456789012345678901234567890.10}'`, `{"n":123456789012345678901234567890.10}`}, {"jsonb", `'"s"'`, `"s"`},
	{"bytea", "''", `""`}, {"bytea", `'\x00ff'`, `"AP8="`},
	{"bytea", "repeat('ab', 500)::bytea", `"` + base64.StdEncoding.EncodeToString([]byte(strings.Repeat("ab", 500))) + `"`},

	{"date", "'2027-01-02'", `"2027-01-02"`}, {"date", "'0044-03-15 BC'", `"0044-03-15 BC"`}, {"date", "'infinity'", `"infinity"`},
	{"timestamp", "'2027-01-02 06:48:19.12'", `"2027-01-02T06:48:19.12"`}, {"timestamp", "'0001-01-01'", `"0001-01-01T00:00:00"`},
	{"timestamp", "'10000-01-01'", `"10000-01-01 00:00:00"`}, {"timestamp", "'0044-03-15 BC'", `"0044-03-15 00:00:00 BC"`},
	{"timestamptz", "'2027-01-02 08:48:19.12+02'", `"2027-01-02T06:48:19.12Z"`}, {"timestamptz", "'-infinity'", `"-infinity"`},
	{"timestamptz", "'10000-01-01 0:0+0'", `"10000-01-01 00:00:00+00"`}, {"timestamptz", "'0044-03-15 0:0+0 BC'", `"0044-03-15 00:00:00+00 BC"`},
	{"time", "'24:00:00'", `"24:00:00"`}, {"timetz", "'06:48+05:30'", `"06:48:00+05:30"`},
	{"interval", "'-1 year 2 days -00:00:03.5'", `"P-1Y2DT-3.5S"`},

	{"int4[]", "'{}'", `[]`}, {"int4[]", "'{{1,NULL},{3,4}}'", `[[1,null],[3,4]]`}, {"int4[]", "'[0:1]={1,2}'", `[1,2]`},
	{"text[]", `ARRAY['NULL', NULL, '', 'a,"b\']`, `["NULL",null,"","a,\"b\\"]`},
	{"float8[]", "'{NaN,1.5}'", `["NaN",1.5]`}, {"bytea[]", `ARRAY['\x01'::bytea]`, `["AQ=="]`},
	{"jsonb[]", `ARRAY['{"a": "b"}'::jsonb, '[1]']`, `[{"a":"b"},[1]]`},
	{"timestamptz[]", "'{2027-01-02 06:00+0}'", `["2027-01-02T06:00:00Z"]`},
	{"box[]", "'{(1,1),(0,0);(2,2),(1,1)}'", `["(1,1),(0,0)","(2,2),(1,1)"]`}, {"int2vector", "'1 2'", `"1 2"`},
	{"mood", "'so so'", `"so so"`}, {"mood[]", "'{so so,ok}'", `["so so","ok"]`},
	{"positive", "5", `5`}, {"positive[]", "'{5}'", `[5]`}, {"numbers[]", `'{"{1,2}","{3}"}'`, `[[1,2],[3]]`},
	{"pair", `ROW(1, 'a "b"\')`, `{"n":1,"Odd \"name":"a \"b\"\\"}`}, {"pair", "ROW(NULL, NULL)", `{"n":null,"Odd \"name":null}`},
	{"nest[]", `ARRAY[ROW(ARRAY[ROW(1, 'x y')::pair, NULL], ROW(2, '')::pair, true)::nest]`,
		`[{"pairs":[{"n":1,"Odd \"name":"x y"},null],"one":{"n":2,"Odd \"name":""},"flag":true}]`},
	{"nothing", "'()'", `{}`}, {"single", "ROW(NULL)", `{"n":null}`}, {"public.bool", "'t'", `"t"`},

	{"int4range", "'[1,5]'", `"[1,6)"`}, {"int4range[]", "ARRAY['empty'::int4range, '(,3)']", `["empty","(,3)"]`},
	{"hstore", "'a=>NULL'", `"\"a\"=>NULL"`}, {"citext", "'Ada'", `"Ada"`}, {"bit(3)", "B'101'", `"101"`},
	{"xml", "'<a>b</a>'", `"<a>b</a>"`}, {"tsvector", "'a:1 b'", `"'a':1 'b'"`},
	{"uuid", "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'", `"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"`},
}

const valueTypes = `
	CREATE EXTENSION hstore; CREATE EXTENSION citext;
	CREATE TYPE mood AS ENUM ('ok', 'so so'); CREATE TYPE public.bool AS ENUM ('t');
	CREATE DOMAIN positive AS int CHECK (VALUE > 0); CREATE DOMAIN numbers AS positive[];
	CREATE TYPE pair AS (n int, gone int, "Odd ""name" text); ALTER TYPE pair DROP ATTRIBUTE gone;
	CREATE TYPE nest AS (pairs pair[], one pair, flag boolean);
	CREATE TYPE nothing AS (); CREATE TYPE single AS (n int)`

// store makes a table of one row, with a column c0, c1, … for each value.
func (s *source) store(table string, values []value) []event.Record {
	var columns, expressions []string
	for i, v := range values {
		columns, expressions = append(columns, fmt.Sprintf("c%d %s", i, v.sqlType)), append(expressions, v.sql)
	}
	s.Exec("CREATE TABLE " + table + " (" + strings.Join(columns, ",") + ")")
	s.Exec("INSERT INTO " + table + " VALUES (" + strings.Join(expressions, ",") + ")")
	return s.rows(table)
}

func requireValues(t *testing.T, values []value, row event.Values) {
	require.Len(t, row, len(values))
	for i, v := range values {
		require.Equal(t, v.want, string(row[fmt.Sprint("c", i)]), "%s as %s", v.sql, v.sqlType)
	}
}

func TestValues(t *testing.T) {
	s := newSource(t, pgtest.New(t).Database(t))
	s.Admin(valueTypes)
	values := nativeValues
	if s.Server.Version >= 14 {
		values = append(values, value{"int4multirange", "'{[1,3),[5,7)}'", `"{[1,3),[5,7)}"`}, value{"numeric", "'-Infinity'", `"-Infinity"`})
	}
	requireValues(t, values, s.events(format.Options{}, s.store("t", values))[0].After)

	widest := make([]value, 1600)
	for i := range widest {
		widest[i] = value{"int2", fmt.Sprint(i), fmt.Sprint(i)}
	}
	requireValues(t, widest, s.events(format.Options{}, s.store("wide", widest))[0].After)
}

func TestLatin1(t *testing.T) {
	s := newSource(t, pgtest.New(t).Database(t, "ENCODING 'LATIN1'"))
	values := []value{{"text", `E'caf\xe9'`, `"café"`}}
	requireValues(t, values, s.events(format.Options{}, s.store("t", values))[0].After)
}

func TestSQLASCIIKeysStayDistinct(t *testing.T) {
	s := newSource(t, pgtest.New(t).Database(t, "ENCODING 'SQL_ASCII'"))
	s.Exec(`CREATE TABLE t (k text PRIMARY KEY); INSERT INTO t VALUES (E'\xe9'), (E'\xe8'), (E'\xc3\xa9'), (E'\xef\xb7\x90\xc3\xa9')`)
	var keys []string
	for _, e := range s.events(format.Options{}, s.rows("t")) {
		keys = append(keys, string(e.Key["k"]))
	}
	require.Equal(t, []string{`"\ufdd0\u00e9"`, `"\ufdd0\u00e8"`, `"é"`, `"\ufdd0\u00ef\ufdd0\u00b7\ufdd0\u0090é"`}, keys)
}
