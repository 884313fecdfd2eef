package postgres_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/pgtest"
)

// everyPath sends a table's rows by each way that the sink has of writing them.
// The table has a column id, which is its key, and its twin "bag" has no key.
func everyPath(r *rig) {
	r.Helper()
	r.exec("create table bag as table t")
	r.copy("t", "bag")
	r.same("t", "bag")
	many := func(op event.Op, name string) []event.Record {
		records := r.records(op, name, "select t.* from public.t, generate_series(1, 200)")
		for i := range records {
			if row := &records[i].After; name == "t" {
				_, rest := row.Next()
				*row = append(event.Row{}.Append(fmt.Append(nil, -1-i)), rest...)
			}
		}
		return records
	}
	for _, op := range []event.Op{event.Insert, event.Update} {
		r.write(many(op, "t"))
		r.replica.Exec(`do $$ begin
			assert not exists (select substring(t::text from ',.*') from t where id < 0 except select substring(t::text from ',.*') from t where id > 0);
			assert (select count(*) from t where id < 0) = 200 * (select count(*) from t where id > 0); end $$`)
	}
	r.write(many(event.Insert, "bag"))
	r.write(many(event.Delete, "bag"), r.truncate("t"), r.all(event.Update, "t"))
	r.same("t", "bag")
}

func TestValuesAreExact(t *testing.T) {
	values := map[string][]string{
		"float8":         {"NaN", "-Infinity", "-0", "1e-320", "0.1"},
		"float4":         {"Infinity", "1.1754944e-38"},
		"numeric":        {"NaN", "1.500", strings.Repeat("9", 1000)},
		"numeric(12,2)":  {"12.5"},
		"int8":           {"-9223372036854775808"},
		"bool":           {"t", "f"},
		"date":           {"infinity", "0044-03-15 BC", "10000-01-01"},
		"timestamptz(3)": {"2027-01-02 03:04:05.678+05:30", "-infinity"},
		"time":           {"24:00:00"},
		"timetz":         {"01:02:03-07"},
		"interval":       {"-1 year +2 days -00:00:03.5"},
		"interval year":  {"3 years"},
		"money":          {"-1234.56"},
		"text":           {"", "NULL", `\N`, "a\tb\\c\r\n\\.\n", `\.`, "🐘"},
		"char(5)":        {"ab"},
		"varchar(5)":     {"ab   "},
		`"char"`:         {"x", ""},
		"name":           {"Name"},
		"bytea":          {`\x005c0a`, ""},
		"json":           {"null", "{\"a\":\n1, \"a\": 2}"},
		"jsonb":          {"null", `{"n": 1.10}`},
		"xml":            {"text <a/>"},
		"bit(3)":         {"101"},
		"varbit":         {"", "10101"},
		"inet":           {"10.0.0.1", "::1/64"},
		"tsvector":       {"'a b':1A c"},
		"int2vector":     {"1 2"},
		"int[]":          {"{}", "{NULL,1}", "[0:1]={1,2}", "{{1},{2}}"},
		"varchar(4)[]":   {`{"NULL",NULL,"a\\b"}`},
		"box[]":          {"{(1,1),(0,0);(2,2),(1,1)}"},
		"int4range":      {"empty", "[1,5)"},
		"regclass":       {"only_here"},
		"regtype[]":      {`{only_here,"double precision"}`},
		"regproc":        {"now"},
		"aclitem[]":      {"{=r/postgres}"},
		"hstore":         {`a=>NULL, "b c"=>"\""`},
		"citext":         {"MiXed"},
		"ltree[]":        {"{a.b}"},
		"mood[]":         {`{"it's",""}`},
		"moods":          {"{ok}"},
		"short[]":        {"{abc,NULL}"},
		`"Odd Schema".p`: {"(,,)", `(ok,"",only_here)`},
		"nest[]":         {`{"(\"(ok,x,)\",\"{1}\")"}`},
		"only_here":      {"(1)"},
		"floatrange":     {"[1.5,2)"},
	}
	server := pgtest.New(t)
	if server.Version >= 14 {
		values["nummultirange"], values["floatmultirange"] = []string{"{[1.0,2),[3,)}"}, []string{"{[1.5,2)}"}
	}
	setup := `create extension hstore; create extension citext; create extension ltree; create schema "Odd Schema";
		create table only_here (n int); create type mood as enum ('ok', 'it''s', '');
		create domain moods as mood[]; create domain short as varchar(3) check (value <> '');
		create type "Odd Schema".p as ("A mood" mood, t text, r regclass); create type nest as (p "Odd Schema".p, a int[]);
		create type floatrange as range (subtype = float8);
		create table t (id serial primary key, twice int generated always as (7 * 2) stored); insert into t select from generate_series(1, 7);`
	column := 0
	for typ, texts := range values {
		column++
		setup += fmt.Sprintf("alter table t add c%d %s;", column, typ)
		for i, text := range texts {
			setup += fmt.Sprintf("update t set c%d = $v$%s$v$ where id = %d;", column, text, i+1)
		}
	}
	r := rigOn(t, server.Database(t), server.Database(t), setup)
	r.replica.Exec(`alter database ` + r.replica.Name + ` set datestyle = 'SQL, DMY'; alter database ` + r.replica.Name + ` set xmloption = document`)
	everyPath(r)
	r.copy("only_here") // Its row type got here first, and has its name.
	r.same("t", "only_here")
}

// Each type has a table of its own, as one column of another type makes a whole
// table go as text. Plain values come first, and an odd one ends the binary form.
func TestValuesInBinaryForm(t *testing.T) {
	const moment = "timestamp '0001-01-01' + (random() * 3652000)::int * interval '1 day' + round((random() * 86399)::numeric, i % 7) * interval '1 s'"
	cases := []struct{ typ, plain, odd string }{
		{"bool", "i % 2 = 0", "null"},
		{"int2", "(array[-32768, 32767, 0, -1])[i % 5]", "null"},
		{"int4", "(array[-2147483648, 2147483647, i])[i % 4]", "null"},
		{"int8", "(array[-9223372036854775808, 9223372036854775807, -i])[i % 4]", "null"},
		{"float4", "coalesce(('{-0,Infinity,-Infinity,1e-45}'::float4[])[i], (random() - 0.5) * 10 ^ (i % 60 - 30))", "'NaN'"},
		{"float8", "coalesce(('{-0,Infinity,5e-324}'::float8[])[i], (random() - 0.5) * 10 ^ (i - 250))", "'NaN'"},
		{"numeric", "round((random() - 0.5)::numeric * 10::numeric ^ (i % 23 - 8), i % 13)", "'NaN'"},
		{"numeric", "repeat('9', i)::numeric", "1e2000"},
		{"numeric(9,3)", "i / 7.0", "null"},
		{"text", `(array['', '\N', e'🐘\t\n'])[i % 4]`, "null"},
		{"char(4)", "i::text", "''"},
		{"json", "('{\"a\":  ' || i || '}')::json", "'null'"},
		{"jsonb", "jsonb_build_array(i, 1.10)", "'null'"},
		{"bytea", "substr(sha256(i::text::bytea), 1, i % 9)", "null"},
		{"uuid", "gen_random_uuid()", "null"},
		{"date", "coalesce(('{4713-01-01 BC,0001-12-31 BC,5874897-12-31}'::date[])[i], (" + moment + ")::date)", "'infinity'"},
		{"timestamp", "coalesce(('{4713-01-01 01:02:03.5 BC,294276-12-31 23:59:59.999999}'::timestamp[])[i], " + moment + ")", "'-infinity'"},
		{"timestamptz", "now()", "'0044-03-15 01:02:03 BC'"},
		{"timestamptz", "(" + moment + ") at time zone 'UTC'", "'infinity'"},
		{"int[]", "(array[i, null, 3])[1:i % 4]", "'[0:1]={1,2}'"},
		{"text[]", `array['NULL', null, '', 'a"\b ' || i]`, "'{{a},{b}}'"},
		{"timestamptz[]", "array[now(), null]", "'{infinity}'"},
		{"mood", "'ok'", "null"},
		{"amount", "i / 3.0", "'NaN'"},
	}
	r := newRig(t, "create type mood as enum ('ok'); create domain amount as numeric(8,2)")
	var names []string
	for i, c := range cases {
		names = append(names, fmt.Sprint("t", i))
		r.exec(fmt.Sprintf(`create table %[1]s (id serial primary key, v %[2]s); insert into %[1]s (v) select %[3]s from generate_series(1, 500) i;
			insert into %[1]s (v) values (%[4]s), (null)`, names[i], c.typ, c.plain, c.odd))
	}
	r.replica.Admin("alter database " + r.replica.Name + " set log_statement = 'mod'")
	r.copy(names...)
	r.same(names...)
	for i, c := range cases {
		require.Contains(t, r.replica.Server.Log(), fmt.Sprintf(`copy "public"."t%d" ("id", "v") from stdin (format binary)`, i), c.typ)
		inFirstCopy := "500"
		if c.odd == "null" || c.odd == "'null'" || c.odd == "''" {
			inFirstCopy = "502"
		}
		require.Equal(t, event.Row{}.Append([]byte(inFirstCopy)),
			r.query(r.to, fmt.Sprintf("select count(*) from public.t%d where cmin = (select cmin from public.t%[1]d where id = 1)", i))[0], c.typ)
	}
}

func TestPostGISInAnotherSchema(t *testing.T) {
	server := pgtest.NewSystem(t)
	r := rigOn(t, server.Database(t), server.Database(t), "create schema gis")
	r.source.Admin("create extension postgis schema gis")
	r.exec(`create table t (id serial primary key, g gis.geometry, p gis.geometry(PointZ, 4326), y gis.geography);
		insert into t (g, p, y) values ('POINT EMPTY', 'SRID=4326;POINT Z(1 2 3)', 'LINESTRING(179 0,-179 1)'),
			('SRID=3857;CIRCULARSTRING M(0 0 1,1 1 2,2 0 3)', null, null), ('TIN(((0 0 0,0 0 1,0 1 0,0 0 0)))', null, null)`)
	r.refused(`have a superuser run CREATE EXTENSION "postgis"`, r.schema("t"))
	r.replica.Admin("create extension postgis")
	everyPath(r)
	r.has(columnsOf("t"), "id integer", "g geometry", "p geometry(PointZ,4326)", "y geography")
}

func TestEncodings(t *testing.T) {
	for encoding, text := range map[string]string{"LATIN1": `'café'`, "SQL_ASCII": `convert_from('\xe9ff5c', 'SQL_ASCII')`} {
		t.Run(encoding, func(t *testing.T) {
			r := newRig(t, `create table t (id int primary key, "é" text); insert into t values (1, `+text+`)`, "ENCODING '"+encoding+"'")
			everyPath(r)
		})
	}
	server := pgtest.New(t)
	r := rigOn(t, server.Database(t), server.Database(t, "ENCODING 'LATIN1'"), "create table t as select '🐘' v")
	r.refused("the source's encoding", r.firstCopy("t"))
}

func TestWidestTable(t *testing.T) {
	var columns strings.Builder
	for i := range 1599 {
		fmt.Fprintf(&columns, ", c%d int2 default %d", i, i)
	}
	everyPath(newRig(t, "create table t (id int primary key"+columns.String()+"); insert into t values (1)"))
}

func TestOddNames(t *testing.T) {
	long := strings.Repeat("é", 31) + "x"
	r := newRig(t, `create schema "a.b"; create table "a.b"."Qu""ote 🐘 %s $1" ("from" int primary key, "t" text, "v" text, "c0" text, "%d'\" text);
		create table `+long+` (`+long+` int primary key); create table public.same (image int, rank int, place int); create table "a.b".same (id int)`)
	r.url += "#indexes&sequences"
	names := []string{`Qu"ote 🐘 %s $1`, long, "public.same", "a.b.same"}
	r.copy(names...)
	for _, name := range names {
		r.write(r.insert(name, "select generate_series(1, 500)"))
		r.write(r.remove(name, "random() < 0.5"))
	}
	r.write(r.update(names[0], `"%d'\" = 'x'`))
	r.same(names...)
	r.exec(`alter table ` + long + ` rename to moved; alter table public.same rename to ` + long)
	r.write(r.schema(long, "moved"))
	r.same(long, "moved")
}
