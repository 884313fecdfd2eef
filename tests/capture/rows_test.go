package capture_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/rig"
)

// change is a statement and the events that every mode must give for it.
type change struct {
	sql  string
	want []string
}

func requireEach(r *rig.Rig, changes ...change) {
	r.T.Helper()
	for _, c := range changes {
		r.Exec(c.sql)
		require.Equal(r.T, c.want, r.Sync().Lines(), c.sql)
	}
	requireNoGap(r)
}

func TestParity(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		first := r.Seed(createT + "insert into t values (1, 'a')")
		require.Equal(t, []event.ColumnInfo{{Name: "id", Type: "integer", Key: true}, {Name: "v", Type: "text"}}, first[0].Columns)
		require.Equal(t, []string{`snapshot public.t {"id":1} null {"id":1,"v":"a"}`}, first.Lines())
		require.Equal(t, r.Mode, *first[1].Source.Mode)
		requireEach(r,
			change{"insert into t values (2, null)", []string{`insert public.t {"id":2} null {"id":2,"v":null}`}},
			change{"update t set v = '' where id = 2", []string{`update public.t {"id":2} null {"id":2,"v":""}`}},
			change{"update t set id = 3 where id = 2", []string{`delete public.t {"id":2} null null`, `insert public.t {"id":3} null {"id":3,"v":""}`}},
			change{"delete from t where id = 3", []string{`delete public.t {"id":3} null null`}},
			change{"update t set v = v", eachOrFolded(r, []string{`update public.t {"id":1} null {"id":1,"v":"a"}`}, nil)},
			change{"truncate t", eachOrFolded(r, []string{`truncate public.t null null null`}, []string{`delete public.t {"id":1} null null`})})
	})
}

func TestParityWithBefore(t *testing.T) {
	rig.EachMode(t, func(_ *testing.T, r *rig.Rig) {
		// The previous rows are not yet stored when the flag is first given.
		r.Seed(createT + "insert into t values (1, 'a')")
		r.Flags = []string{"--before"}
		r.Sync()
		requireEach(r,
			change{"update t set v = 'b'", []string{`update public.t {"id":1} {"id":1,"v":"a"} {"id":1,"v":"b"}`}},
			change{"update t set id = 2", []string{`delete public.t {"id":1} {"id":1,"v":"b"} null`, `insert public.t {"id":2} null {"id":2,"v":"b"}`}},
			change{"delete from t", []string{`delete public.t {"id":2} {"id":2,"v":"b"} null`}})
	})
}

func TestUntouchedLargeValueIsInAfter(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		r.Seed(`create table t (id int primary key, n int, large text);
			insert into t select 1, 0, string_agg(md5(n::text), '') from generate_series(1, 32768) n`)
		for _, c := range []change{
			{"update t set n = 1", []string{"update t 1"}},
			{"update t set id = 2", []string{"delete t 1", "insert t 2"}},
			{"insert into t select 3, 0, large from t; update t set id = 4 where id = 3; update t set n = 2 where id = 4",
				eachOrFolded(r, []string{"insert t 3", "delete t 3", "insert t 4", "update t 4"}, []string{"insert t 4"})},
		} {
			r.Exec(c.sql)
			events := r.Sync()
			require.Equal(t, c.want, events.Brief())
			for _, e := range events.Of(event.Insert, event.Update) {
				require.Equal(t, 1<<20+len(`""`), len(e.After["large"]))
			}
			r.RequireInSync("t")
		}
		requireNoGap(r)
	})
}

// Forty names take 2.5 kB on a page, and under a hundred bytes as text.
func TestUntouchedValueThatIsLargeOnlyOnDisk(t *testing.T) {
	rig.EachMode(t, func(_ *testing.T, r *rig.Rig) {
		r.Seed(`create table t (id int primary key, n int, names name[]); alter table t alter names set storage external;
			insert into t values (1, 0, array_fill('a'::name, '{40}'))`)
		r.Exec("update t set n = 1")
		r.SyncWant("update t 1")
		r.RequireInSync("t")
	})
}

func TestTableWithoutAKey(t *testing.T) {
	for _, identity := range []string{"default", "full"} {
		t.Run(identity, func(t *testing.T) {
			rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
				const twin, blank = `{"doc":{"a":1},"n":1}`, `{"doc":null,"n":null}`
				first := r.Seed(`create table t (n int, doc json); alter table t replica identity ` + identity + `;
					insert into t values (1, '{"a": 1}'), (1, '{"a": 1}'), (null, null), (null, null)`)
				require.Len(t, first.Of(event.Snapshot), 4)
				const oneOf = " where ctid = (select min(ctid) from t where n "
				requireEach(r,
					change{"delete from t" + oneOf + "= 1)", []string{"delete public.t null " + twin + " null"}},
					change{`insert into t values (1, '{"a": 1}')`, []string{"insert public.t null null " + twin}},
					change{"update t set n = 2" + oneOf + "is null)", []string{"delete public.t null " + blank + " null", `insert public.t null null {"doc":null,"n":2}`}},
					change{"delete from t where n = 1", []string{"delete public.t null " + twin + " null", "delete public.t null " + twin + " null"}})
				r.RequireInSync("t")
			})
		})
	}
}

func TestWritersSettingsMakeNoDifference(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		writer := r.NewRole()
		// The reader's own defaults are as odd.
		r.Admin(fmt.Sprintf(`alter database %[1]s set datestyle = 'German, DMY'; alter database %[1]s set timezone = 'Asia/Kathmandu';
			alter database %[1]s set extra_float_digits = -3; alter database %[1]s set intervalstyle = sql_standard;
			alter database %[1]s set bytea_output = escape; alter database %[1]s set standard_conforming_strings = off;
			alter database %[1]s set default_transaction_isolation = serializable`, r.Name))
		r.Seed(`create table t (id int primary key, day date, at timestamptz, f float8, span interval, b bytea, rel regclass);
			grant all on t to ` + writer.Role)
		writer.Exec(`set datestyle = 'SQL, MDY'; set timezone = 'America/St_Johns'; set intervalstyle = postgres_verbose; set quote_all_identifiers = on;
			insert into t values (1, '2027-03-04', '2027-03-04 05:06:07.89+00', 0.1::float8 + 0.2, '1 day 2 hours', decode('00ff', 'hex'), 't')`)
		const row = `{"at":"2027-03-04T05:06:07.89Z","b":"AP8=","day":"2027-03-04","f":0.30000000000000004,"id":1,"rel":"public.t","span":"P1DT2H"}`
		require.Equal(t, []string{`insert public.t {"id":1} null ` + row}, r.Sync().Lines())
		writer.Exec("delete from t")
		r.SyncWant("delete t 1")
		requireNoGap(r)
	})
}

func TestKindsOfKey(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		const u1, u2 = "00000000-0000-0000-0000-000000000001", "ffffffff-ffff-ffff-ffff-ffffffffffff"
		r.Admin("create extension citext")
		r.Seed(createHuman + `create table a_pair (v int, b text, a int, primary key (a, b));
			create table b_text (k text collate human primary key, v int);
			create table c_uuid (k uuid primary key, v int);
			create table d_numeric (k numeric primary key, v int);
			create table e_citext (k citext primary key, v int);
			create table f_include (k int, v int, primary key (k) include (v));
			create table g_unique (k int not null unique, v int unique);
			insert into a_pair values (0, 'x,y', 1), (0, '', 1); insert into b_text values ('a', 0), ('B', 0), ('é', 0);
			insert into c_uuid values ('` + u1 + `', 0); insert into d_numeric values (1.0, 0); insert into e_citext values ('ada', 0);
			insert into f_include values (1, 0); insert into g_unique values (1, 0)`)
		r.Exec(`update a_pair set v = 1 where b = ''; update b_text set v = 1 where k = 'é'; update c_uuid set v = 1; update d_numeric set v = 1;
			update e_citext set v = 1; update f_include set v = 1; update g_unique set v = 1`)
		r.SyncWant("update a_pair 1,", "update b_text é", "update c_uuid "+u1, "update d_numeric 1.0", "update e_citext ada", "update f_include 1", "update g_unique 1")
		r.Exec(`update a_pair set a = 2 where b = 'x,y'; update b_text set k = 'b' where k = 'B'; update c_uuid set k = '` + u2 + `';
			update d_numeric set k = 1.00; update e_citext set k = 'ADA'; update f_include set k = 2; update g_unique set k = 2`)
		r.SyncWant("delete a_pair 1,x,y", "insert a_pair 2,x,y", "delete b_text B", "insert b_text b", "delete c_uuid "+u1, "insert c_uuid "+u2,
			"delete d_numeric 1.0", "insert d_numeric 1.00", "delete e_citext ada", "insert e_citext ADA",
			"delete f_include 1", "insert f_include 2", "delete g_unique 1", "insert g_unique 2")
		r.RequireInSync("a_pair", "b_text", "c_uuid", "e_citext", "f_include", "g_unique")
		requireNoGap(r)
	})
}

func TestReplicaIdentityThatIsNotTheKey(t *testing.T) {
	rig.EachMode(t, func(_ *testing.T, r *rig.Rig) {
		r.Seed(`create table a (id int primary key, code int not null unique); alter table a replica identity using index a_code_key;
			create table b (id int primary key, code int); alter table b replica identity nothing;
			create table c (id int primary key, code int not null, unique (code, id)); alter table c replica identity using index c_code_id_key;
			insert into a values (1, 10); insert into b values (1, 10); insert into c values (1, 10)`)
		for _, table := range []string{"a", "b", "c"} {
			r.Exec("update " + table + " set code = 20")
			r.SyncWant("update " + table + " 1")
			r.Exec("update " + table + " set id = 2")
			r.SyncWant("delete "+table+" 1", "insert "+table+" 2")
		}
		r.Exec("delete from a; delete from b")
		r.SyncWant("delete a 2", "delete b 2")
		r.RequireInSync("a", "b", "c")
		requireNoGap(r)
	})
}

func TestHiddenRowsAreAnErrorAndNeverDeletes(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		r.Seed(createT + "insert into t values (1, 'a'), (2, 'b')")
		for i, c := range []struct{ hide, show, complaint string }{
			{"alter table t enable row level security, force row level security; create policy few on t using (id = 1)",
				"alter table t disable row level security", "row-level security"},
			{"revoke select on t from current_user; grant select (id) on t to current_user",
				"grant select on t to current_user", "column grants"},
		} {
			r.Exec(c.hide)
			r.Admin("insert into t values ($1)", 10+i)
			result := r.Pgwake(r.Capture("sync")...)
			require.Equal(t, 1, result.Status)
			require.Contains(t, result.Stderr, c.complaint)
			require.Empty(t, r.NewEvents())
			r.Exec(c.show)
			r.SyncWant(fmt.Sprint("insert t ", 10+i))
		}
	})
}

// The index keeps large rows apart from small ones, and enough of them here to leave its buffer.
func TestBeforeFollowsRowsThatGrowAndShrink(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		r.Flags = []string{"--before"}
		r.Seed(createT + "insert into t select n, repeat('a', 30000) from generate_series(1, 100) n")
		was := strings.Repeat("a", 30000)
		for _, now := range []string{"b", strings.Repeat("c", 30000), strings.Repeat("d", 500), "e"} {
			r.Exec("update t set v = $1", now)
			events := r.Sync().Of(event.Update)
			require.Len(t, events, 100)
			for _, e := range events {
				require.Equal(t, `"`+was+`"`, string(e.Before["v"]))
			}
			was = now
		}
		requireNoGap(r)
	})
}
