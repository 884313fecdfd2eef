package postgres_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/pgtest"
)

// again announces a table that was dropped and made anew, under its old number.
func (r *rig) again(name string) []event.Record {
	number := r.shapes[name].Table
	records := r.schema(name)
	records[0].Shape.Table = number
	return records
}

func TestValuesThatATypeNoLongerTakesGiveWay(t *testing.T) {
	const ddl = `create type k as enum (%s); create domain d as k; create type c as (v k, n int); create type w as (%s);
		create table t (id int primary key, v k, a k[], d d, c c, cs c[], w w, q %s);
		insert into t values (1, 'both', '{both}', 'both', '(both,1)', '{"(both,1)"}', null, '''a''');`
	for _, options := range []string{"", "#soft-delete"} {
		r := newRig(t, fmt.Sprintf(ddl, "'old', 'both'", "a text", "text")+
			`insert into t values (2, 'old', '{both,old}', 'old', '(old,1)', '{"(old,1)"}', '(x)', '& &'); create table kept as table t`)
		r.url += options
		r.copy("t", "kept")
		r.exec("drop table t, kept; drop type k, c, w cascade;" + fmt.Sprintf(ddl, "'both', 'new'", "a int, b int", "tsquery") +
			"insert into t values (2, 'new', '{new}', 'new', '(new,1)', null, '(1,2)', 'b')")
		// Row 1 reads as before, so it is not sent again.
		r.write(r.dropped("kept"), r.again("t"), r.update("t", "id = 2 where id = 2"))
		r.same("t")
		r.has("select v from kept order by id", "both", "old")

		r.exec("create table kept as table t")
		r.copy("kept")
		r.has("select count(*) from pg_proc where pronamespace = 'pgwake'::regnamespace", "0")
	}
}

func TestAKeyThatItsTypeNoLongerTakes(t *testing.T) {
	for _, options := range []string{"", "#soft-delete"} {
		r := newRig(t, "create type k as enum ('old', 'both'); create table t (v k primary key); insert into t values ('old'), ('both')")
		r.url += options
		r.copy("t")
		r.exec("drop table t; drop type k; create type k as enum ('both', 'new'); create table t (v k primary key); insert into t values ('new'), ('both')")
		r.write(r.truncate("t"), r.again("t"), r.all(event.Snapshot, "t"))
		r.same("t")
		r.has(keysSQL, "t PRIMARY KEY (v)")

		// With soft deletes, the marked row has gone to a table of this name.
		r.exec("create table t_pgwake_1 as select 1 n")
		r.copy("t_pgwake_1")
		r.same("t_pgwake_1")
	}
}

func TestAFillThatIsNoLongerValid(t *testing.T) {
	r := newRig(t, moods)
	r.copy("a")
	r.exec("alter table a add added mood default 'ok'; alter type mood rename value 'ok' to 'fine'")
	records := r.schema("a")
	records[0].Shape.Columns[2].Fill = new("ok")
	r.write(records, r.all(event.Update, "a"))
	r.same("a")
}

// No row is sent again here, so each must follow its label.
func TestAnySequenceOfLabelChanges(t *testing.T) {
	r := newRig(t, moods)
	r.copy("a", "b")
	r.replica.Exec("create view v as select m from a") // It would block a conversion.
	random := rand.New(rand.NewPCG(1, 2))
	labels := []string{"sad", "ok"}
	unused := func() string {
		for n := 1; ; n++ {
			if name := []string{"l", "pgwake_"}[random.IntN(2)] + fmt.Sprint(n); !slices.Contains(labels, name) {
				return name
			}
		}
	}
	for round := range 24 {
		var records []event.Record
		for version := range 1 + random.IntN(3) {
			for range 1 + random.IntN(4) {
				at, name := random.IntN(len(labels)), unused()
				if random.IntN(4) == 0 {
					r.exec(fmt.Sprintf("alter type mood add value '%s' %s '%s'", name, []string{"before", "after"}[random.IntN(2)], labels[at]))
					labels = append(labels, name)
				} else {
					r.exec(fmt.Sprintf("alter type mood rename value '%s' to '%s'", labels[at], name))
					labels[at] = name
				}
			}
			records = slices.Concat(records, r.schema("a", "b"), r.insert("a", fmt.Sprintf("values (%d, '%s')", 10+3*round+version, labels[len(labels)-1])))
		}
		if round == 16 {
			r.replica.Exec("drop view v")
		}
		if round >= 16 && round%2 == 0 {
			r.writeOpen() // Labels cannot be added ahead of a batch in the middle of a transaction.
		}
		r.write(records)
		r.same("a", "b")
		require.Equal(t, r.source.Strings(labelsSQL), r.replica.Strings(labelsSQL))
		if round%3 == 0 {
			r.close()
		}
	}
}

func TestAttributesChangeTogether(t *testing.T) {
	r := newRig(t, "create type c as (a text, b int); create table t (id int primary key, c c, cs c[]); insert into t values (1, '(x,1)', '{\"(x,1)\"}')")
	r.copy("t")
	r.exec("alter type c rename attribute a to z; alter type c rename attribute b to a; alter type c rename attribute z to b")
	r.write(r.schema("t"))
	r.has("select (c).b || cs[1].a from t", "x1")
	for _, change := range []string{"drop attribute b, add attribute b date", "add attribute more int"} {
		r.exec("alter type c " + change)
		r.write(r.schema("t"), r.all(event.Update, "t"))
		r.same("t")
	}
}

func TestTypesOfOneNameAreKeptApart(t *testing.T) {
	const rename = "alter type mood rename value 'ok' to 'fine'; alter type mood add value 'ok'"
	t.Run("of two schemas", func(t *testing.T) {
		r := newRig(t, moods+"create schema s; create type s.mood as enum ('sad', 'ok'); create table s.c as select 'ok'::s.mood m")
		r.url += "#schema=public"
		r.copy("c", "a")
		r.exec(rename)
		r.write(r.schema("a"))
		r.same("a")
		r.has("table c", "ok")
	})
	t.Run("of the user", func(t *testing.T) {
		r := newRig(t, moods)
		r.replica.Exec("create type mood as enum ('sad', 'ok'); create table mine as select '{ok}'::mood[] m")
		r.copy("a")
		r.exec("alter type mood rename value 'ok' to 'fine'")
		r.write(r.schema("a"), r.all(event.Update, "a"))
		r.same("a")
		r.has("select m::text || pg_typeof(m) from mine", "{ok}mood[]")
	})
	for _, maker := range []string{"a stream", "the user"} {
		t.Run("of two streams, made by "+maker, func(t *testing.T) {
			a := newRig(t, moods)
			b := rigOn(t, a.source.Server.Database(t), a.replica, moods)
			b.env.Name, b.env.Stream = "other", "second"
			if maker == "the user" {
				a.replica.Exec("create type mood as enum ('sad', 'ok')")
			}
			a.copy("a")
			b.copy("b")
			for table, r := range map[string]*rig{"a": a, "b": b} {
				r.exec(rename)
				r.write(r.schema(table), r.all(event.Update, table))
				a.same("a")
				b.same("b")
			}
		})
	}
}

func TestARangeKeepsItsCollation(t *testing.T) {
	r := newRig(t, `do $$ begin
			create type words as range (subtype = text, collation = "und-x-icu");
			create table t as select '[a,B)'::words w;
		exception when undefined_object then -- the server was built without ICU
			create type words as range (subtype = text, collation = "POSIX");
			create table t as select '[B,a)'::words w;
		end $$`)
	r.copy("t")
	r.same("t")
	const collation = "select rngcollation::regcollation from pg_range where rngtypid = 'words'::regtype"
	require.Equal(t, r.source.Strings(collation), r.replica.Strings(collation))
}

func TestReferenceSystemsAreCopied(t *testing.T) {
	server := pgtest.NewSystem(t)
	r := rigOn(t, server.Database(t), server.Database(t), "create schema gis")
	r.source.Admin(`create extension postgis schema gis; insert into gis.spatial_ref_sys
		select 990000 + i, 'ours', i, srtext || E'\n', proj4text from gis.spatial_ref_sys, generate_series(1, 7) i where srid = 4326`)
	r.replica.Admin("create extension postgis")
	r.exec(`create domain place as gis.geography; create type visit as (n int, at place); create table flat as select 'SRID=990007;POINT(1 2)'::gis.geometry g;
		create table t (id int primary key, typed gis.geography(Point, 990001), free gis.geography, many place[], visit visit);
		insert into t values (1, 'SRID=990001;POINT(1 2)')`)
	r.copy("flat") // A geometry does without.

	_, err := r.open().Write(t.Context(), &event.Batch{Through: r.seq + 1, Records: r.schema("t")})
	require.ErrorContains(t, err, "public.t needs SRID 990001")
	r.close()
	_, statement, _ := strings.Cut(err.Error(), "run this there: ")
	r.replica.Admin(statement)
	r.copy("t")

	r.replica.Admin("grant insert on spatial_ref_sys to " + r.replica.Role)
	r.write(r.insert("t", `values (2, null, 'SRID=990002;POINT(1 2)', array['SRID=990003;POINT(1 2)', 'SRID=990004;POINT(1 2)']::public.place[], (1, 'SRID=990005;POINT(1 2)'))`))
	r.exec("alter table t add filled gis.geography default 'SRID=990006;POINT(1 2)'")
	records := r.schema("t")
	records[0].Shape.Columns[5].Fill = &r.source.Strings("select filled::text from t")[0]
	r.write(records, r.insert("flat", "table public.flat"))
	r.same("t", "flat")
	const systems = "select concat(srid, auth_name, auth_srid, rtrim(srtext, E' \\n'), proj4text) from %sspatial_ref_sys where srid > 990000 order by srid"
	r.has(fmt.Sprintf(systems, ""), r.source.Strings(fmt.Sprintf(systems, "gis."))...)
}
