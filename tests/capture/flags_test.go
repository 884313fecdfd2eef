package capture_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/rig"
)

func TestTableSelection(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		tables := []string{`"Odd Name"`, "other", "sales.orders", "sales.secret", "t"}
		insert := func(id string) {
			for _, table := range tables {
				r.Exec("insert into " + table + " values (" + id + ")")
			}
		}
		r.Exec("create schema sales")
		for _, table := range tables {
			r.Exec("create table " + table + " (id int primary key)")
		}
		insert("1")
		r.Flags = []string{"--table", "t", "--table", "sales.*", "--table", `"Odd Name"`, "--exclude-table", "sales.secret"}
		r.SyncWant("snapshot Odd Name 1", "snapshot t 1", "snapshot orders 1")
		insert("2")
		require.ElementsMatch(t, []string{"insert Odd Name 2", "insert orders 2", "insert t 2"}, r.Sync().Brief())

		r.Exec("create table sales.fresh (id int primary key); insert into sales.fresh values (1); create table stranger (id int primary key)")
		r.SyncWant("snapshot fresh 1")
		require.Empty(t, r.Strings(`select tgrelid::regclass::text from pg_trigger where tgrelid = any('{other,sales.secret,stranger}'::regclass[])
			union all select tablename from pg_publication_tables where tablename in ('other', 'secret', 'stranger')`))
	})
}

func TestNoSnapshot(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		r.Exec(createT + "insert into t values (1, 'a'), (2, 'b'), (3, 'c')")
		// The rig's own consumer would refuse changes to rows that it never saw.
		sync := func() rig.Events {
			return rig.Parse(t, r.Must("sync", "--mode", string(r.Mode), "--no-snapshot", "--before").Stdout)
		}
		first := sync()
		require.Len(t, first, 1)
		require.Equal(t, event.Schema, first[0].Op)
		r.Exec("delete from t where id = 1; update t set v = 'B' where id = 2; insert into t values (4, 'd')")
		require.Equal(t, []string{
			`delete public.t {"id":1} {"id":1,"v":"a"} null`,
			`update public.t {"id":2} {"id":2,"v":"b"} {"id":2,"v":"B"}`,
			`insert public.t {"id":4} null {"id":4,"v":"d"}`}, sync().Lines())
	})
}

func TestNamesKeepStreamsApart(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		other := rig.New(t, r.DB, r.Mode)
		other.Env = []string{"PGWAKE_NAME=other"}
		ours := r.Seed(createT + "insert into t values (1)")
		theirs := other.Sync()
		require.Equal(t, []string{"snapshot t 1"}, theirs.Brief())
		require.NotEqual(t, ours[0].ID, theirs[0].ID)

		r.Exec("insert into t values (2)")
		r.SyncWant("insert t 2")
		r.Exec("delete from t where id = 1")
		r.SyncWant("delete t 1")
		r.Must("teardown", "--yes")
		r.Exec("insert into t values (3)")
		other.SyncWant(eachOrFolded(r, []string{"insert t 2", "delete t 1", "insert t 3"}, []string{"delete t 1", "insert t 2", "insert t 3"})...)
		requireNoGap(other)

		other.Must("teardown", "--yes")
		require.Empty(t, r.Strings(`select slot_name::text from pg_replication_slots union all select pubname from pg_publication
			union all select tgname from pg_trigger where not tgisinternal union all select nspname from pg_namespace where nspname like 'pgwake%'`))
	})
}
