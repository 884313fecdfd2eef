package delivery_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/rig"
)

func TestANewSinkGetsTheCurrentRowsFirst(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		r.Seed(twoTables)
		r.Exec("delete from a where id = 1; update b set note = 'new'")
		second, flag := secondFile(r, "")
		require.Equal(t, []string{"delete a 1", "update b 1"}, r.Sync(flag).Brief())
		require.Equal(t, []string{"snapshot a 2", "snapshot b 1"}, second.NewEvents().Brief())
		second.RequireInSync("a", "b")
		r.Exec("insert into a values (3)")
		require.Equal(t, r.Sync(flag), second.NewEvents())
	})
}

func TestANewSinkJoinsAStreamUnderWrites(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		r.Seed(twoTables + "insert into a select generate_series(3, 2000)")
		second, flag := secondFile(r, "")
		process, writer, n := r.Run(flag), r.Connect(), 0
		rig.Until(t, "changes to follow the rows", func() bool {
			_, err := writer.Exec(t.Context(), `with gone as (delete from a where id = (select min(id) from a)),
				added as (insert into a select max(id) + 1 from a) update b set note = md5(note)`)
			require.NoError(t, err)
			n += len(second.NewEvents().Of(event.Delete))
			return n > 10
		})
		process.Stop()
		require.Empty(t, r.Sync(flag).Of(event.Snapshot))
		r.RequireInSync("a", "b")
		second.RequireInSync("a", "b")
	})
}

func TestASinkLeftOutKeepsItsPlaceUntilForgotten(t *testing.T) {
	r := inMode(t, event.Trigger)
	second, flag := secondFile(r, "")
	r.Flags = []string{"--retain", "0s"}
	r.Exec(twoTables)
	require.Equal(t, r.Sync(flag), second.NewEvents())
	r.Exec("update a set note = '1' where id = 1; update a set note = '2' where id = 1")
	missed := r.Sync()
	absent := sinkStatus(r, "second")
	require.Equal(t, "absent", absent.State)
	require.EqualValues(t, 2, absent.LagEvents)
	require.Empty(t, r.Sync(flag))
	require.Equal(t, missed, second.NewEvents())

	r.Exec("delete from a where id = 1")
	r.Run()
	r.AwaitEvents(1)
	fails(r, []string{"forget", "file:" + r.File()}, "in use")
	fails(r, []string{"forget", "secnod"}, "second")
	r.Must("forget", "second")
	require.Zero(t, sinkStatus(r, "second"))
}

func TestAForgottenSinkComesBackAsNew(t *testing.T) {
	r := inMode(t, event.Xmin)
	second, flag := secondFile(r, "")
	r.Exec(twoTables)
	r.Sync(flag)
	r.Must("forget", "second")
	r.Exec("delete from a where id = 1")
	r.Sync()
	r.Sync(flag)
	second.RequireInSync("a", "b")
}

func TestASinkBehindTheLogIsSentTheRowsAgain(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		replica := r.Server.Database(t)
		second, flag := secondFile(r, "")
		r.Flags = []string{"--max-log", "1MiB"}
		r.Exec(twoTables + "create table c (id int primary key)")
		r.Sync(flag, "--sink", replica.URL)
		second.NewEvents()
		r.Exec("delete from a where id = 1; drop table c")
		r.Sync()
		r.Exec("insert into b select i, (select string_agg(md5(i || '-' || j), '') from generate_series(1, 100) j) from generate_series(2, 800) i")
		r.Sync()
		r.Exec("delete from b where id > 2")
		r.Sync()
		require.LessOrEqual(t, r.Status().LogBytes, int64(1<<20))

		require.Contains(t, r.Must(r.Capture("sync", flag, "--sink", replica.URL)...).Stderr, "fallen behind")
		require.Empty(t, r.NewEvents())
		seeded := second.NewEvents()
		require.Equal(t, []string{"truncate a", "snapshot a 2", "truncate b", "snapshot b 1", "snapshot b 2"}, seeded.Brief())
		require.Equal(t, []string{"c"}, dropped(seeded))
		second.RequireInSync("a", "b")
		const rows = "select a::text from a union all select b::text from b order by 1"
		require.Equal(t, r.Strings(rows), replica.Strings(rows))
		fails(r, []string{"replay", "--from", "1"}, "no longer kept")
	})
}

func TestTablesAndOperationsPerSink(t *testing.T) {
	r := inMode(t, event.Logical)
	r.Exec(twoTables)
	second, flag := secondFile(r, "#tables=a")
	_, misspelt := secondFile(r, "#tables=aa")
	fails(r, r.Capture("sync", misspelt), "sink second: aa matches no table", "did you mean public.a")
	require.Empty(t, r.Strings("select slot_name from pg_replication_slots"))

	r.Flags = []string{"--sink", "stdout#exclude-tables=a&ops=insert,delete"}
	require.Empty(t, r.Must(r.Capture("sync", flag)...).Stdout)
	r.Exec("insert into b values (2); update b set note = ''; delete from b where id = 1; delete from a where id = 1")
	require.Equal(t, []string{"insert b 2", "delete b 1"}, printed(t, r.Must(r.Capture("sync", flag)...).Stdout).Brief())
	require.Equal(t, []string{"snapshot a 1", "snapshot a 2", "delete a 1"}, second.NewEvents().Brief())

	r.Sync(flag + ",b")
	second.RequireInSync("a", "b")
	r.Exec("drop table b") // a table that is gone is no misspelling
	r.Sync(flag + ",b")
	require.True(t, second.NewEvents()[0].Dropped)
}

func TestATableRenamedIntoASinksChoiceArrivesWhole(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		replica := r.Server.Database(t)
		second, flag := secondFile(r, "#tables=a")
		r.Flags = []string{flag, "--sink", replica.URL + "#tables=a"}
		r.Seed(twoTables + "insert into b values (7, 'w')")
		for range 3 {
			r.Exec("alter table a rename to x; alter table b rename to a; alter table x rename to b; update a set note = note || '!' where id = 1")
			r.Sync()
			second.RequireInSync("a")
			require.Equal(t, r.Strings("select a::text from a order by 1"), replica.Strings("select a::text from a order by 1"))
		}
		r.Exec("delete from a where id = 1")
		require.Equal(t, r.Sync(), second.NewEvents())
	})
}

func TestDebounceFoldsARowsChanges(t *testing.T) {
	r := inMode(t, event.Logical)
	second, flag := secondFile(r, "#debounce=1h")
	r.Flags = []string{flag, "--before"}
	r.Seed(twoTables)
	second.NewEvents()
	const burst = `update a set note = '1' where id = 1; update a set note = '2' where id = 1;
		insert into a values (3, 'p'), (4, 'q'); update a set note = 'r' where id = 3; delete from a where id = 4`
	r.Exec(burst)
	require.Len(t, r.Sync(), 6)
	folded := second.NewEvents()
	require.Equal(t, []string{"update a 1", "insert a 3"}, folded.Brief())
	require.JSONEq(t, `"x"`, string(folded[0].Before["note"]))

	// A window that a kill cuts short is not lost, and one that is due closes by itself.
	process := r.Run()
	r.Exec("delete from a where id = 3; " + burst)
	r.AwaitEvents(7)
	process.Kill()
	require.Empty(t, second.NewEvents())
	r.Flags[0] = "--sink=second=file:" + second.File() + "#debounce=200ms"
	r.Run()
	require.Equal(t, []string{"update a 1", "update a 3"}, second.AwaitEvents(2).Brief())
	second.RequireInSync("a")
}
