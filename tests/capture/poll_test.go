package capture_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/rig"
)

var xminMode = []event.Mode{event.Xmin}

// statements returns the server's log of a sync that gives these events.
func statements(r *rig.Rig, want ...string) string {
	r.Admin("alter database " + r.Name + " set log_statement = 'all'")
	logged := len(r.Server.Log())
	r.SyncWant(want...)
	return r.Server.Log()[logged:]
}

func TestPollWithoutDeletesScansOnce(t *testing.T) {
	rig.In(t, xminMode, func(t *testing.T, r *rig.Rig) {
		r.Seed(createT + "insert into t select n, 'a' from generate_series(1, 1000) n")
		r.Exec("insert into t values (0, 'a')")
		require.Equal(t, 1, strings.Count(statements(r, "insert t 0"), `from only "public"."t"`))
	})
}

func TestDeletesAreFoundWithoutStatistics(t *testing.T) {
	rig.In(t, xminMode, func(t *testing.T, r *rig.Rig) {
		r.Seed(createT + "insert into t select n, 'a' from generate_series(1, 10) n")
		r.Admin("alter database " + r.Name + " set track_counts = off")
		r.Exec("delete from t where id = 3; insert into t values (11, 'a')")
		r.SyncWant("delete t 3", "insert t 11")
		r.Exec("delete from t")
		require.Len(t, r.Sync().Of(event.Delete), 10)
	})
}

func TestBackfillThatReadsItsOwnTableHidesNoDelete(t *testing.T) {
	rig.In(t, xminMode, func(t *testing.T, r *rig.Rig) {
		r.Seed(createT + "insert into t select n, 'a' from generate_series(1, 10) n")
		r.Exec("delete from t where id = 3; update t set v = 'b' where id = 4")
		r.Must("backfill", "--table", "t", "--where", "id = (select id from public.t limit 1)", "--sink", "file:"+r.File())
		require.ElementsMatch(t, []string{"delete t 3", "update t 4", "snapshot t 1"}, r.NewEvents().Brief())
	})
}

func TestManySmallTablesArePolledTogether(t *testing.T) {
	const tables = 150
	rig.In(t, xminMode, func(t *testing.T, r *rig.Rig) {
		r.Exec(`create type mood as enum ('sad'); create table bag (v text); insert into bag values ('a'), ('a');
			create table parts (id int primary key) partition by list (id); create table part partition of parts default`)
		for i := range tables {
			r.Exec(fmt.Sprintf("create table t%d (id int primary key, v text); insert into t%[1]d values (1, 'a'), (2, 'a')", i))
		}
		r.Exec("alter table t20 add m mood default 'sad'")
		r.Sync()
		for _, c := range []change{
			{"update t1 set v = 'b' where id = 1", []string{"update t1 1"}},
			{"delete from t149 where id = 1; insert into t2 values (3)", []string{"insert t2 3", "delete t149 1"}},
			{"delete from t3 where id = 1; insert into t3 values (3)", []string{"delete t3 1", "insert t3 3"}},
			{"delete from bag where ctid = '(0,1)'; insert into bag values ('a'), ('a')", []string{"insert bag a"}},
			{"truncate t4", []string{"delete t4 1", "delete t4 2"}},
			{"alter table t5 alter v type text using v || id", []string{"update t5 1", "update t5 2"}},
			{"alter type mood rename value 'sad' to 'blue'", []string{"update t20 1", "update t20 2"}},
			{"insert into part values (1)", []string{"insert parts 1"}},
			{"vacuum full t6", nil},
		} {
			r.Exec(c.sql)
			require.ElementsMatch(t, c.want, r.Sync().Brief(), c.sql)
		}

		// A lock on one keeps no other from being read.
		holder := session(r)
		holder("begin; lock table t7")
		r.Exec("insert into t8 values (3)")
		run := r.Run()
		require.Equal(t, []string{"insert t8 3"}, r.AwaitEvents(1).Brief())
		holder("insert into t7 values (3); commit")
		require.Equal(t, []string{"insert t7 3"}, r.AwaitEvents(1).Brief())
		run.Stop()

		r.Exec("insert into t9 values (3)")
		transactions := strings.Count(statements(r, "insert t9 3"), "begin isolation")
		require.True(t, transactions > 0 && transactions < tables/10, transactions)
	})
}
