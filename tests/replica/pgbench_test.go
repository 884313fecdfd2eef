package replica_test

import (
	"os/exec"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/rig"
)

// pgbench's own tables with a tenth of the accounts. Its updates of the others
// find no row, so those are left out of the sums.
const bank = `create table pgbench_branches (bid int primary key, bbalance int); insert into pgbench_branches values (1, 0);
	create table pgbench_tellers (tid int primary key, bid int, tbalance int); insert into pgbench_tellers select i, 1, 0 from generate_series(1, 10) i;
	create table pgbench_accounts (aid int primary key, bid int, abalance int); insert into pgbench_accounts select i * 10, 1, 0 from generate_series(1, 10000) i;
	create table pgbench_history (tid int, bid int, aid int, delta int, mtime timestamp); alter table pgbench_history replica identity full;`

const balanced = `select (select sum(bbalance) from pgbench_branches) = (select sum(tbalance) from pgbench_tellers)
	and (select sum(bbalance) from pgbench_branches) = (select coalesce(sum(delta), 0) from pgbench_history)
	and (select sum(abalance) from pgbench_accounts) = (select coalesce(sum(delta), 0) from pgbench_history where aid % 10 = 0)`

func TestAReplicaOfPgbenchSurvivesKills(t *testing.T) {
	eachMode(t, func(t *testing.T, p *pair) {
		p.Seed(bank)
		load := exec.Command(p.Server.Bin("pgbench"), "--no-vacuum", "--client=2", "--rate=200", "--time=600", p.URL)
		require.NoError(t, load.Start())
		stopLoad := func() { _, _ = load.Process.Kill(), load.Wait() }
		t.Cleanup(stopLoad)

		reader := p.replica.Connect()
		for round := range 5 {
			process := p.Run()
			goal, err := strconv.Atoi(p.Strings("select count(*) + 30 from pgbench_history")[0])
			require.NoError(t, err)
			rig.Until(t, "the replica to get on", func() bool {
				var whole bool
				var rows int
				require.NoError(t, reader.QueryRow(t.Context(), balanced+", (select count(*) from pgbench_history)").Scan(&whole, &rows))
				// Polled tables are read moments apart, so there each is whole only in itself.
				require.True(t, whole || p.Mode == event.Xmin, "a reader saw half a transaction")
				return rows >= goal
			})
			if round == 2 {
				p.verify(0)
			}
			process.Kill()
		}
		p.verify(0)
		stopLoad()
		p.Await("select not exists (select from pg_stat_activity where application_name = 'pgbench' and datname = current_database())")
		p.Sync()
		p.requireEqual(t, "pgbench_branches", "pgbench_tellers", "pgbench_accounts", "pgbench_history")
		p.RequireInSync("pgbench_accounts", "pgbench_history")
	})
}

// The transaction is larger than what the stream commits, or the sink takes, at once.
func TestReadersNeverSeeHalfALargeTransaction(t *testing.T) {
	eachMode(t, func(t *testing.T, p *pair) {
		p.Exec("create table t (id int primary key, n int, pad text); insert into t select i, 0, repeat('x', 1500) from generate_series(1, 7000) i")
		p.syncAlone()
		p.Exec("update t set n = 1")
		process := p.Start("sync", "--sink", p.sink)
		reader := p.replica.Connect()
		rig.Until(t, "the update", func() bool {
			var sum int
			require.NoError(t, reader.QueryRow(t.Context(), "select sum(n) from t").Scan(&sum))
			require.Contains(t, []int{0, 7000}, sum)
			return sum > 0
		})
		require.Zero(t, process.Wait().Status)
	})
}
