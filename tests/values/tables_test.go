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

func TestPartitions(t *testing.T) {
	eachMode(t, func(_ *testing.T, m mirror) {
		step := func(sql string, want ...string) {
			m.T.Helper()
			m.step(sql, want...)
			m.RequireInSync("p")
			m.requireExact("p")
		}
		step(`create table p (id int primary key, a text, b int) partition by range (id);
			create table low partition of p for values from (0) to (20) partition by range (id);
			create table low0 partition of low for values from (0) to (10);
			create table low1 (gone int, b int, a text, id int not null); alter table low1 drop gone;
			alter table low attach partition low1 for values from (10) to (20);
			create table high partition of p for values from (20) to (30);
			insert into p values (1, 'a', 1), (11, 'b', 2), (21, 'c', 3)`, "snapshot p 1", "snapshot p 11", "snapshot p 21")
		step("insert into low1 values (4, 'd', 12); update low set b = 5 where id = 11", "insert p 12", "update p 11")
		step("update p set id = 13 where id = 1", "delete p 1", "insert p 13")
		m.requireCarried("p")

		// The rows of a table that is attached later are older than any horizon.
		m.Flags = append(m.Flags, "--table", "p")
		step(`create table x (like p including all); insert into x values (31, 'e', 6), (32, 'f', 7);
			create table y (like p including all); insert into y values (32, 'changed', 7), (33, 'g', 8)`)
		step("alter table p attach partition x for values from (30) to (40)", "insert p 31", "insert p 32")
		step("alter table p detach partition x; alter table p attach partition y for values from (30) to (40)", "delete p 31", "update p 32", "insert p 33")
		step("insert into x values (34); update y set b = 0 where id = 33", "update p 33")
		step("alter table p detach partition y", "delete p 32", "delete p 33")
		step("truncate low1; insert into p values (14)", "delete p 11", "delete p 12", "delete p 13", "insert p 14")
		step("drop table high", "delete p 21")
		if m.Mode == event.Xmin {
			step("truncate p", "delete p 14")
		} else {
			step("truncate p", "truncate p")
		}
	})
}

func TestFullIdentityOnTheRootAlone(t *testing.T) {
	eachMode(t, func(_ *testing.T, m mirror) {
		m.step(`create table p (n int, v text) partition by list (n); create table leaf partition of p default;
			alter table p replica identity full; insert into p values (1, 'a')`, "snapshot p 1,a")
		m.step("update p set v = 'b'", "delete p 1,a", "insert p 1,b")
		m.requireExact("p")
	})
}

func TestInheritance(t *testing.T) {
	eachMode(t, func(_ *testing.T, m mirror) {
		m.step(`create table parent (id int primary key, v text); create table child (extra int, primary key (id)) inherits (parent);
			insert into parent values (1, 'p'); insert into child values (1, 'c', 5)`, "snapshot parent 1", "snapshot child 1")
		m.step("update parent set v = v || '!'", "update parent 1", "update child 1")
		m.requireExact("only parent", "child")
		m.step("delete from parent where v = 'c!'", "delete child 1")
		m.requireExact("only parent", "child")
		m.requireCarried("parent", "child")
	})
}

func TestOddNames(t *testing.T) { eachMode(t, func(_ *testing.T, m mirror) { requireOddNames(m) }) }

func requireOddNames(m mirror) {
	names := []string{`say "hi"`, "a.b", "Two Words", "🌍", strings.Repeat("é", 31) + "x", "select", `it's $$ a\b %s {{.}}; --`, "r"}
	var tables []string
	script := ""
	for _, name := range names {
		// Each name serves for a schema, a table in it and in public, and a key.
		script += "create schema " + pg.Ident(name) + ";"
		for _, schema := range []string{name, "public"} {
			tables = append(tables, pg.Ident(schema, name))
			script += fmt.Sprintf(`create table %s (%s int primary key, "order" text); insert into %[1]s values (1, 'a');`, pg.Ident(schema, name), pg.Ident(name))
		}
	}
	require.Len(m.T, m.Seed(script).Of(event.Snapshot), len(tables))
	m.Exec("update " + strings.Join(tables, ` set "order" = 'b'; update `) + ` set "order" = 'b'`)
	var got []string
	for _, e := range m.Sync() {
		require.Equal(m.T, event.Update, e.Op)
		require.Equal(m.T, event.Values{e.Table: []byte("1"), "order": []byte(`"b"`)}, e.After)
		got = append(got, pg.Ident(e.Schema, e.Table))
	}
	require.ElementsMatch(m.T, tables, got)
	m.requireExact(tables...)
	m.Exec("delete from " + strings.Join(tables, "; delete from "))
	require.Len(m.T, m.Sync().Of(event.Delete), len(tables))
	m.requireCarried()
}

func TestNoColumnsAndTheMost(t *testing.T) {
	eachMode(t, func(t *testing.T, m mirror) {
		columns := "id int primary key"
		for i := 2; i <= 1600; i++ {
			columns += fmt.Sprintf(", c%d int2 default %[1]d", i)
		}
		m.step(`create table bare (); alter table bare replica identity full; insert into bare select from generate_series(1, 2);
			create table wide (`+columns+`); insert into wide (id) values (1), (2)`, "snapshot bare", "snapshot bare", "snapshot wide 1", "snapshot wide 2")
		m.Exec("insert into bare default values")
		require.Equal(t, []string{"insert public.bare null null {}"}, m.Sync().Lines())
		m.step("delete from bare where ctid = '(0,1)'; update wide set c1600 = null where id = 1; delete from wide where id = 2; insert into wide (id) values (3)",
			"delete bare", "update wide 1", "delete wide 2", "insert wide 3")
		m.RequireInSync("bare", "wide")
		m.requireExact("bare", "wide")
		m.requireCarried("bare", "wide")
	})
}

func TestWritesThatOtherWritesCause(t *testing.T) {
	eachMode(t, func(t *testing.T, m mirror) {
		m.Seed(`create table t (id int primary key, v int, touched int default 0);
			create table line (id int primary key, t int references t on delete cascade on update cascade);
			create function touch() returns trigger language plpgsql as 'begin update t set touched = touched + 1 where id <> new.id; return null; end';
			insert into t values (1, 0), (2, 0); insert into line values (1, 1), (2, 2);
			create trigger touch after update of v on t for each row execute function touch()`)
		m.Exec("update t set v = 1")
		versions := map[string][]string{}
		for _, e := range m.Sync() {
			versions[string(e.Key["id"])] = append(versions[string(e.Key["id"])], fmt.Sprintf("%s %s/%s", e.Op, e.After["v"], e.After["touched"]))
		}
		want := []string{"update 1/0", "update 1/1"}
		if m.Mode == event.Xmin {
			want = want[1:]
		}
		require.Equal(t, map[string][]string{"1": want, "2": want}, versions)

		m.step("delete from t where id = 1", "delete t 1", "delete line 1")
		m.step("update t set id = 3", "delete t 2", "insert t 3", "update line 2")
		m.step("insert into t values (3), (4), (5) on conflict (id) do update set touched = 9", "update t 3", "insert t 4", "insert t 5")
		m.step("insert into t values (4), (6) on conflict do nothing", "insert t 6")
		m.step("with gone as (delete from t where id = 6), changed as (update t set touched = 7 where id = 5) insert into t values (7)", "delete t 6", "update t 5", "insert t 7")
		if m.Server.Version >= 15 {
			m.step(`merge into t using (values (4), (5), (8)) s(id) on s.id = t.id when matched and t.id = 4 then delete
				when matched then update set touched = 8 when not matched then insert values (s.id)`, "delete t 4", "update t 5", "insert t 8")
		}
		m.RequireInSync("t", "line")
		m.requireExact("t", "line")
		m.requireCarried("t", "line")
	})
}

func TestMaterializedViewsAndUnloggedTables(t *testing.T) {
	eachMode(t, func(_ *testing.T, m mirror) {
		m.Flags = append(m.Flags, "--table", "scratch", "--table", "keyed", "--table", "keyless")
		m.step(`create unlogged table scratch (id int primary key, v text); insert into scratch values (1, 'a'), (2, 'b'), (3, 'c');
			create materialized view keyed as table scratch; create unique index on keyed (id);
			create materialized view keyless as select v from scratch`,
			"snapshot scratch 1", "snapshot scratch 2", "snapshot scratch 3", "snapshot keyed 1,a", "snapshot keyed 2,b", "snapshot keyed 3,c",
			"snapshot keyless a", "snapshot keyless b", "snapshot keyless c")
		m.step("delete from scratch where id = 1; update scratch set v = 'B' where id = 2", "delete scratch 1", "update scratch 2")
		m.step("refresh materialized view concurrently keyed; refresh materialized view keyless",
			"delete keyed 1,a", "delete keyed 2,b", "insert keyed 2,B", "delete keyless a", "delete keyless b", "insert keyless B")
		m.step("refresh materialized view keyed")
		m.requireExact("scratch", "keyed", "keyless")

		m.Exec("refresh materialized view keyless with no data")
		result := m.Pgwake(m.Capture("sync")...)
		require.Equal(m.T, 1, result.Status)
		require.Contains(m.T, result.Stderr, "REFRESH MATERIALIZED VIEW")
		m.step("refresh materialized view keyless")
	})
}

// A crash empties an unlogged table, and no trigger or WAL record says so.
func TestUnloggedTableEmptiedByACrash(t *testing.T) {
	eachMode(t, func(_ *testing.T, m mirror) {
		m.Flags = append(m.Flags, "--table", "scratch")
		m.step("create unlogged table scratch (id int primary key); insert into scratch values (1)", "snapshot scratch 1")
		m.Server.Crash()
		m.step("select", "delete scratch 1")
		m.requireExact("scratch")
	})
}

func TestWhatCannotBeCapturedIsReported(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		r.Admin("create foreign data wrapper idle; create server elsewhere foreign data wrapper idle; grant usage on foreign server elsewhere to public")
		r.Exec(`create table t (id int primary key); insert into t values (1); create view seen as table t; create materialized view kept as table t;
			create foreign table far (id int) server elsewhere;
			create table p (id int) partition by list (id); create foreign table far_leaf partition of p default server elsewhere`)
		for table, complaint := range map[string]string{"far": "foreign table", "p": "foreign table", "seen": "matches no table"} {
			result := r.Pgwake(r.Capture("sync", "--table", table)...)
			require.NotZero(t, result.Status)
			require.Contains(t, result.Stderr, complaint)
		}
		result := r.Must(r.Capture("sync", "--exclude-table", "p")...)
		require.Contains(t, result.Stderr, `["public.far", "public.kept"]`)
		require.Equal(t, []string{"snapshot t 1"}, r.NewEvents().Brief())
	})
}

// A table's statement triggers do not fire for writes through a parent that it has just gained.
func TestWritesThroughANewParent(t *testing.T) {
	for name, c := range map[string][3]string{
		"inheritance": {"create table parent (id int, v text)", "alter table t inherit parent", "alter table t no inherit parent"},
		"partition":   {"create table parent (id int, v text) partition by list (id)", "alter table parent attach partition t default", "alter table parent detach partition t"},
	} {
		t.Run(name, func(t *testing.T) {
			eachMode(t, func(_ *testing.T, m mirror) {
				m.Flags = append(m.Flags, "--table", "t")
				m.step(c[0]+"; create table t (id int primary key, v text); insert into t values (1, 'a')", "snapshot t 1")
				m.Exec(c[1] + "; update parent set v = 'b';" + c[2])
				m.SyncWant("update t 1")
				m.requireExact("t")
			})
		})
	}
}
