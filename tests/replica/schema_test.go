package replica_test

import (
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/pgtest"
	"github.com/pgwake/pgwake/tests/rig"
)

// A change is DDL on a table of its own, written @, which starts as plainTable
// unless setup says otherwise.
type change struct {
	name, setup string
	// steps are committed one by one.
	steps []string
	// schemas are the last schema events of the tables that get one, as describe gives them.
	schemas []string
	// tables must be equal afterwards. The default is @.
	tables []string
	// quiet says that no row may be sent.
	quiet bool
}

const (
	plainTable = "create table @ (id int primary key, v text); insert into @ values (1, '10'), (2, '20'), (3, null);"
	twinTable  = "create table @_b (id int primary key, w int); insert into @_b values (7, 70), (1, 0);"
	enumTable  = "create type @_mood as enum ('sad', 'ok'); create table @ (id int primary key, m @_mood, ms @_mood[]); insert into @ values (1, 'sad', '{ok,sad}'), (2, 'ok', null);"
	bagTable   = "create table @ (n int, v text); insert into @ values (1, 'a'), (1, 'a'), (2, null);"
)

var changes = []change{
	{name: "add_constant", steps: []string{"alter table @ add n int not null default 5"},
		schemas: []string{"@: *id integer, v text, n integer = 5"}, quiet: true},
	{name: "add_null", steps: []string{"alter table @ add n int", "alter table @ alter n set default 9"},
		schemas: []string{"@: *id integer, v text, n integer = null"}, quiet: true},
	{name: "add_volatile", steps: []string{"alter table @ add u uuid not null default gen_random_uuid()"},
		schemas: []string{"@: *id integer, v text, u uuid = null"}},
	{name: "add_generated", steps: []string{"alter table @ add g int generated always as (id * 2) stored, add i int generated always as identity"},
		schemas: []string{"@: *id integer, v text, g integer = null, i integer = null"}},
	{name: "retype_using", steps: []string{"alter table @ alter v type int using v::int + 1"}, schemas: []string{"@: *id integer, v integer"}},
	{name: "retype_uncastable", steps: []string{"alter table @ alter v type date using date '2027-01-01' + id"}, schemas: []string{"@: *id integer, v date"}},
	{name: "rewrite_same_type", steps: []string{"alter table @ alter v type text using v || '!'"}},
	{name: "widen_key", steps: []string{"alter table @ alter id type bigint"}, schemas: []string{"@: *id bigint, v text"}, quiet: true},
	{name: "retype_key", steps: []string{"alter table @ alter id type text using 'k' || id"}, schemas: []string{"@: *id text, v text"}},
	{name: "rename_column", steps: []string{"alter table @ rename v to w"}, schemas: []string{"@: *id integer, w text was v"}, quiet: true},
	{name: "swap_columns", steps: []string{"alter table @ rename v to x; alter table @ rename id to v; alter table @ rename x to id"},
		schemas: []string{"@: *v integer was id, id text was v"}, quiet: true},
	{name: "drop_column", steps: []string{"alter table @ drop v"}, schemas: []string{"@: *id integer"}, quiet: true},
	{name: "replace_column", steps: []string{"alter table @ drop v, add v text"}, schemas: []string{"@: *id integer, v text = null"}, quiet: true},
	{name: "rename_table", steps: []string{"alter table @ rename to @_new"},
		schemas: []string{"@_new was @: *id integer, v text"}, tables: []string{"@_new"}, quiet: true},
	{name: "swap_tables", setup: plainTable + twinTable,
		steps:   []string{"alter table @ rename to @_x; alter table @_b rename to @; alter table @_x rename to @_b", "update @ set w = 1", "delete from @_b where id = 1"},
		schemas: []string{"@ was @_b: *id integer, w integer", "@_b was @: *id integer, v text"}, tables: []string{"@", "@_b"}},
	{name: "replace_table", setup: plainTable + twinTable, steps: []string{"drop table @; alter table @_b rename to @"},
		schemas: []string{"@ was @_b: *id integer, w integer"}},
	{name: "recreate", steps: []string{"drop table @; create table @ (id int primary key, w int); insert into @ values (2, 2), (9, 9)"},
		schemas: []string{"@: *id integer, w integer = null"}},
	{name: "new_table", steps: []string{twinTable}, schemas: []string{"@_b: *id integer, w integer"}, tables: []string{"@_b"}},
	{name: "change_key", steps: []string{"delete from @ where v is null", "alter table @ drop constraint @_pkey, add primary key (v)", "update @ set id = 0"},
		schemas: []string{"@: id integer, *v text"}},
	{name: "lose_key", steps: []string{"alter table @ drop constraint @_pkey, replica identity full", "insert into @ select * from @"}, schemas: []string{"@: id integer, v text"}},
	{name: "gain_key", setup: bagTable, steps: []string{"alter table @ add id serial primary key"}, schemas: []string{"@: n integer, v text, *id integer = null"}},
	{name: "keyless_columns", setup: bagTable, steps: []string{"alter table @ add x int default 4, drop v", "delete from @ where ctid = '(0,1)'"},
		schemas: []string{"@: n integer, x integer = 4"}},
	{name: "rows_around", steps: []string{
		"insert into @ values (4, '40')", "update @ set v = '11' where id = 1", "alter table @ add n int default 5", "insert into @ values (5, '50', 6)",
		"delete from @ where id = 2; alter table @ rename v to w; update @ set w = '0' where id = 3", "alter table @ alter w type int using w::int", "insert into @ values (2, 2, 2)"},
		schemas: []string{"@: *id integer, w integer*"}},
	{name: "new_label", setup: enumTable, steps: []string{"alter type @_mood add value 'glad' before 'ok'", "insert into @ values (3, 'glad', '{glad}')"},
		schemas: []string{"@: *id integer, m public.@_mood, ms public.@_mood[]"}},
	{name: "renamed_label", setup: enumTable, steps: []string{"insert into @ values (3, 'sad', null)", "alter type @_mood rename value 'sad' to 'blue'", "insert into @ values (4, 'blue', null)"},
		schemas: []string{"@: *id integer, m public.@_mood, ms public.@_mood[]"}},
	{name: "vacuum_full", steps: []string{"vacuum full @", "cluster @ using @_pkey"}, quiet: true},
	{name: "swap_unique", setup: "create table @ (id int primary key, code int unique deferrable); insert into @ values (1, 1), (2, 2);",
		steps: []string{"update @ set code = 3 - code"}},
}

func (c change) named(texts ...string) (named []string) {
	for _, text := range texts {
		named = append(named, strings.ReplaceAll(text, "@", c.name))
	}
	return named
}

func (c change) compared() []string {
	if c.tables == nil {
		return c.named("@")
	}
	return c.named(c.tables...)
}

func (c change) run(p *pair) {
	for _, step := range c.named(c.steps...) {
		p.Exec(step)
	}
}

func setupOfChanges() (sql string) {
	for _, c := range changes {
		if c.setup == "" {
			c.setup = plainTable
		}
		sql += c.named(c.setup)[0]
	}
	return sql
}

// describe writes a schema event as "t was old: *key integer, w text was v, n integer = 5".
func describe(e event.Event) string {
	var columns []string
	for _, c := range e.Columns {
		text := c.Name + " " + c.Type
		if c.Key {
			text = "*" + text
		}
		if c.FormerName != "" {
			text += " was " + c.FormerName
		}
		if c.Fill != nil {
			text += " = " + string(c.Fill)
		}
		columns = append(columns, text)
	}
	name := e.Table
	if e.RenamedFrom != nil {
		name += " was " + e.RenamedFrom.Table
	}
	return fmt.Sprintf("%s: %s", name, strings.Join(columns, ", "))
}

func lastSchemas(events rig.Events) (described []string) {
	seen := map[string]bool{}
	for _, e := range slices.Backward(events.Of(event.Schema)) {
		if !seen[e.Table] {
			seen[e.Table], described = true, append(described, describe(e))
		}
	}
	slices.Sort(described)
	return described
}

func TestSchemaChanges(t *testing.T) {
	runningAndStopped(t, setupOfChanges(), func(t *testing.T, p *pair, catchUp func() rig.Events) {
		for _, c := range changes {
			c.run(p)
		}
		all := catchUp()
		for _, c := range changes {
			own := c.named("@", "@_b", "@_new")
			events := slices.DeleteFunc(slices.Clone(all), func(e event.Event) bool { return !slices.Contains(own, e.Table) })
			got, want := lastSchemas(events), c.named(c.schemas...)
			require.Len(t, got, len(want), "%s: %v", c.name, got)
			for i := range want {
				// How much one event folds depends on when a running stream looks.
				if prefix, open := strings.CutSuffix(want[i], "*"); open {
					require.Contains(t, got[i], prefix, c.name)
				} else {
					require.Equal(t, want[i], got[i], c.name)
				}
			}
			if c.quiet {
				require.Empty(t, events.Brief(), c.name)
			}
			p.requireEqual(t, c.compared()...)
			p.RequireInSync(c.compared()...)
		}
		require.Equal(t, []string{"{sad,glad,ok}"}, p.replica.Strings("select enum_range(null::new_label_mood)"))
		require.Equal(t, []string{"{blue,ok}"}, p.replica.Strings("select enum_range(null::renamed_label_mood)"))
		p.verify(0) // which also waits for the keys that follow a first copy
		const keys = `select conrelid::regclass || ' ' || pg_get_constraintdef(oid) from pg_constraint
			where contype = 'p' and connamespace = 'public'::regnamespace and conrelid::regclass::text not like '%pgwake%' order by 1`
		require.Equal(t, p.Strings(keys), p.replica.Strings(keys))
	})
}

func TestADroppedTableIsKeptUntilItComesBack(t *testing.T) {
	runningAndStopped(t, strings.ReplaceAll(plainTable, "@", "t"), func(t *testing.T, p *pair, catchUp func() rig.Events) {
		kept := contents(p.DB, "t")
		p.Exec("drop table t")
		events := catchUp()
		require.Len(t, events, 1)
		require.True(t, events[0].Dropped)
		require.Equal(t, kept, contents(p.replica, "t"))

		p.Exec("create table t (name text primary key, v int); insert into t values ('a', 1)")
		catchUp()
		p.requireEqual(t, "t")
		p.RequireInSync("t")

		p.Exec("create schema other; alter table t set schema other; update other.t set v = 2")
		require.Equal(t, []string{"update t a"}, catchUp().Brief())
		p.requireEqual(t, "other.t")
	})
}

func TestRewritesDuringPollsGiveNoEvents(t *testing.T) {
	eachMode(t, func(t *testing.T, p *pair) {
		p.Seed(beatTable + "create table t (id int primary key, v text); insert into t select i, md5(i::text) from generate_series(1, 3000) i")
		p.Run("--interval", "1ms")
		p.settle()
		for range 10 {
			p.Exec("vacuum full t")
			p.Exec("cluster t using t_pkey")
		}
		require.Equal(t, []string{"update beat 1", "update beat 1"}, p.settle().Brief())
		p.requireEqual(t, "t")
	})
}

func TestRepackingGivesNoEvents(t *testing.T) {
	t.Parallel()
	server := pgtest.NewSystem(t)
	for _, mode := range rig.Modes {
		t.Run(string(mode), func(t *testing.T) {
			p := newPair(rig.New(t, server.Database(t), mode), "")
			p.Admin("create extension pg_repack")
			p.Seed(beatTable + "create table t (id int primary key, v text); insert into t select i, md5(i::text) from generate_series(1, 3000) i")
			p.Run("--interval", "1ms")
			p.settle()
			output, err := exec.Command(server.Bin("pg_repack"), "--table=t", "--no-kill-backend",
				"--host=127.0.0.1", "--port="+strconv.Itoa(server.Port), "--username="+pgtest.Superuser, "--dbname="+p.Name).CombinedOutput()
			require.NoError(t, err, string(output))
			p.Exec("delete from t where id = 1")
			events := slices.DeleteFunc(p.settle(), func(e event.Event) bool { return e.Table == "beat" })
			require.Len(t, events, 1)
			require.Equal(t, []string{"delete t 1"}, events.Brief())
			p.requireEqual(t, "t")
		})
	}
}
