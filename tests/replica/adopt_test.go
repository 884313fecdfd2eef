package replica_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/pgtest"
	"github.com/pgwake/pgwake/tests/rig"
)

const shop = `create type mood as enum ('sad', 'ok');
	create table t (id int primary key, v text, m mood, twice int generated always as (id * 2) stored, at timestamptz default now(), j json default '{"a": 1}');
	insert into t select i, 'v' || i, 'ok' from generate_series(1, 50) i;
	create table bag (n int); alter table bag replica identity full; insert into bag values (1), (1), (2);`

const threeChanges = "insert into t values (51); update t set v = 'new' where id = 2; delete from t where id = 3;"

func (p *pair) loseState() { require.NoError(p.T, os.RemoveAll(p.State())) }

// rewritten returns the ids of the replica's rows in t that work wrote.
func (p *pair) rewritten(work func()) []string {
	since := p.replica.Strings("select xid(pg_current_xact_id())")[0]
	work()
	return p.replica.Strings("select id from t where age(xmin) < age('" + since + "'::xid) order by id")
}

func TestAnEmptyStateFolderAdoptsTheReplica(t *testing.T) {
	eachMode(t, func(t *testing.T, p *pair) {
		p.Exec(shop)
		require.Contains(t, p.syncAlone(), "synced in "+string(p.Mode)+" mode: 53 copied, 0 inserted, 0 updated, 0 deleted in ")
		p.Exec(threeChanges + "delete from bag where ctid = '(0,1)'")
		p.loseState()
		require.Equal(t, []string{"2", "51"}, p.rewritten(func() { require.Contains(t, p.syncAlone(), "mode: 1 inserted, 1 updated, 2 deleted in") }))
		p.requireEqual(t, "t", "bag")

		// The adopted stream goes on as any other, and a file that joins it gets every row.
		p.Exec("delete from t where id = 4")
		require.Empty(t, p.rewritten(func() { p.Sync() }))
		p.requireEqual(t, "t")
		require.Len(t, p.Replayed("public.t"), 49)

		p.Exec("alter table t add n int default 5; alter table t rename v to w; update t set n = 6 where id = 7")
		p.loseState()
		require.Equal(t, []string{"7"}, p.rewritten(func() { p.syncAlone() }))
		p.Exec("alter table t drop j; update t set n = 6 where id = 8")
		p.loseState()
		require.Equal(t, []string{"8"}, p.rewritten(func() { p.syncAlone() }))
		p.requireEqual(t, "t", "bag")
	})
}

// Adoption is a poll in every mode, so one mode will do for the rest.
func polled(t *testing.T, options string) *pair {
	t.Parallel()
	return newPair(rig.New(t, pgtest.New(t).Database(t), event.Xmin), options)
}

func TestAdoptionFollowsEverySchemaChange(t *testing.T) {
	p := polled(t, "")
	p.Exec(setupOfChanges())
	p.syncAlone()
	for _, c := range changes {
		c.run(p)
	}
	p.loseState()
	p.syncAlone()
	for _, c := range changes {
		p.requireEqual(t, c.compared()...)
	}
	p.loseState()
	require.Contains(t, p.syncAlone(), "mode: 0 inserted, 0 updated, 0 deleted in")
}

func TestAdoptionWithSoftDeletes(t *testing.T) {
	p := polled(t, "#soft-delete=gone_at")
	p.Exec(shop)
	p.syncAlone()
	p.Exec("delete from t where id in (10, 11)")
	p.syncAlone()
	p.Exec(threeChanges + "insert into t values (10)")
	p.loseState()
	require.Equal(t, []string{"2", "3", "10", "51"}, p.rewritten(func() { p.syncAlone() }))
	require.Equal(t, []string{"3", "11"}, p.replica.Strings("select id from t where gone_at is not null order by id"))
	p.Must("verify", "--sink", p.sink)
}

func TestAdoptionWithMasksAndFilters(t *testing.T) {
	p := polled(t, "")
	p.Env = []string{"PGWAKE_MASK_KEY=a long random text"}
	flags := []string{"--hash", "t.id", "--redact", "t.at", "--exclude-column", "t.j", "--filter", "t:id < 60"}
	p.Exec(shop)
	p.syncAlone(flags...)
	p.Exec(threeChanges + "insert into t values (70)")
	p.loseState()
	require.Contains(t, p.syncAlone(flags...), "mode: 1 inserted, 1 updated, 1 deleted in")

	hashes := p.replica.Strings("select id from t")
	p.Env = []string{"PGWAKE_MASK_KEY=another long random text"}
	p.loseState()
	p.syncAlone(append(flags, "--accept-wider")...)
	require.Equal(t, []string{"50 0"}, p.replica.Strings("select count(*) || ' ' || count(*) filter (where id = any($1)) from t", hashes))
}

func TestANightlyCopyWithOnlySelect(t *testing.T) {
	p := polled(t, "")
	p.Exec(shop)
	reader := p.NewRole()
	p.Exec("grant select on all tables in schema public to " + reader.Role)
	p.Env = []string{"PGWAKE_SOURCE=" + reader.URL}
	p.Must("sync", "--sink", p.replica.URL)
	p.Exec(threeChanges)
	p.loseState()
	require.Contains(t, p.Must("sync", "--sink", p.replica.URL).Stderr, "synced in xmin mode: 1 inserted, 1 updated, 1 deleted in")
	p.requireEqual(t, "t", "bag")
	require.Contains(t, p.Must("verify", "--sink", p.replica.URL).Stdout, "2 tables, 53 rows")
}

func TestLostStateWithoutAReplicaNeedsReset(t *testing.T) {
	rig.In(t, []event.Mode{event.Logical, event.Trigger}, func(t *testing.T, r *rig.Rig) {
		r.Seed("create table t (id int primary key); insert into t values (1)")
		require.NoError(t, os.RemoveAll(r.State()))
		r.Exec("update t set id = 2")
		for _, command := range []string{"sync", "run"} {
			result := r.Pgwake(r.Capture(command)...)
			require.Equal(t, 1, result.Status)
			require.Contains(t, result.Stderr, "--reset")
		}
		require.Empty(t, r.NewEvents())
		require.Contains(t, r.Sync("--reset").Brief(), "snapshot t 2")
		r.Exec("insert into t values (3)")
		r.SyncWant("insert t 3")
	})
}
