package delivery_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/rig"
)

// dropped returns the tables that events say were dropped.
func dropped(events rig.Events) (tables []string) {
	for _, e := range events {
		if e.Dropped {
			tables = append(tables, e.Table)
		}
	}
	return tables
}

func TestChangingASinksTablesSendsOnlyTheAddedOnes(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		replica := r.Server.Database(t)
		second, flag := secondFile(r, "")
		sync := func(options string) []string {
			r.Sync(flag+options, "--sink", replica.URL+options)
			return second.NewEvents().Brief()
		}
		r.Exec(twoTables)
		sync("#tables=a")
		r.Exec("delete from a where id = 1; insert into b values (2)")
		r.Sync() // the sink has a backlog when its choice changes
		require.Equal(t, []string{"delete a 1", "snapshot b 1", "snapshot b 2"}, sync("#tables=a,b"))
		require.Empty(t, sync(""))
		require.Empty(t, sync("#exclude-tables=b"))
		r.Exec("delete from b where id = 1")
		require.Empty(t, sync("#tables=a"))
		require.Equal(t, []string{"truncate b", "snapshot b 2"}, sync(""))
		second.RequireInSync("a", "b")
		const rows = "select a::text from a union all select b::text from b order by 1"
		require.Equal(t, r.Strings(rows), replica.Strings(rows))
	})
}

func TestATableThatWentWhileLeftOutIsDroppedOnItsReturn(t *testing.T) {
	r := inMode(t, event.Xmin)
	second, flag := secondFile(r, "")
	r.Exec(twoTables)
	r.Sync(flag)
	second.NewEvents()
	r.Exec("drop table b")
	r.Sync(flag + "#tables=a")
	r.Sync(flag)
	events := second.NewEvents()
	require.Len(t, events, 1)
	require.Equal(t, []string{"b"}, dropped(events))
}

func TestANewTableUnderTheNameOfOneThatLeftASinksChoice(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		second, flag := secondFile(r, "#tables=a")
		r.Flags = []string{flag}
		r.Seed(twoTables)
		r.Exec("alter table a rename to archive; create table a (id int primary key, note text); insert into a values (1, 'new')")
		r.Sync()
		second.RequireInSync("a")
	})
}

func TestASeededSinkIsRidOfTablesThatWentMeanwhile(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		replica := r.Server.Database(t)
		second, flag := secondFile(r, "")
		both := []string{flag, "--sink", replica.URL}
		r.Flags = []string{"--max-log", "1MiB"}
		r.Exec(twoTables + "create table c as table a; create table d as table b; create table told (); create table unchosen as table a")
		r.Sync(both...)
		r.Exec("drop table told")
		r.Sync(both...)
		second.NewEvents()
		r.Exec("alter table a rename to z; alter table c rename to x; alter table d rename to c; alter table x rename to d")
		r.Flags = append(r.Flags, "--exclude-table", "unchosen")
		r.Sync()
		r.Exec("insert into b select i, (select string_agg(md5(i || '-' || j), '') from generate_series(1, 100) j) from generate_series(2, 500) i")
		r.Sync()
		r.Exec("drop table b")
		r.Sync()

		r.Sync(both...)
		require.ElementsMatch(t, []string{"a", "b"}, dropped(second.NewEvents()))
		second.RequireInSync("z", "c", "d")
		require.Empty(t, second.Replayed("public.a"))
		const rows = "select 'z' || z::text from z union all select 'c' || c::text from c union all select 'd' || d::text from d order by 1"
		require.Equal(t, r.Strings(rows), replica.Strings(rows))
		r.Sync(both...)
		require.Empty(t, second.NewEvents())
	})
}
