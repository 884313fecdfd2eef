package capture_test

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/rig"
)

// Beside pgbench's own updates and inserts, these delete, bring back and move keys.
const churn = `\set id random(1, 50)
begin;
delete from churn where id = :id;
insert into churn values (:id + 1, :id) on conflict (id) do update set n = churn.n + 1;
update churn set id = -id where id = :id + 2 and not exists (select from churn where id = -:id - 2);
commit;
`

func TestKillsUnderPgbench(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		pgbench := func(args ...string) *exec.Cmd {
			command := exec.CommandContext(t.Context(), r.Server.Bin("pgbench"), append(args, r.URL)...)
			command.Dir = r.Dir
			return command
		}
		said, err := pgbench("--initialize", "--init-steps=dtp").CombinedOutput()
		require.NoError(t, err, string(said))
		// Every twentieth account keeps the test quick.
		r.Exec(`insert into pgbench_branches values (1, 0); insert into pgbench_tellers select n, 1, 0 from generate_series(1, 10) n;
			insert into pgbench_accounts select n, 1, 0, '' from generate_series(1, 100000, 20) n;
			create table churn (id int primary key, n int)`)
		require.NoError(t, os.WriteFile(r.Dir+"/churn.sql", []byte(churn), 0o600))
		load := pgbench("--no-vacuum", "--time=600", "--rate=200", "--client=3", "--builtin=tpcb-like", "--file=churn.sql")
		require.NoError(t, load.Start())
		r.Await("select count(*) > 10 from pgbench_history")

		seed := uint64(time.Now().UnixNano())
		t.Log("seed", seed)
		random := rand.New(rand.NewPCG(seed, 0))
		var events rig.Events
		for kill := range 8 {
			run := r.Run()
			// The first kills fall into the set-up and the first copy, and the others into the changes.
			if kill < 2 {
				run.AwaitLog("capturing in")
			} else {
				events = append(events, r.AwaitEvents(1)...)
			}
			<-time.After(time.Duration(random.IntN(40*(kill+1))) * time.Millisecond)
			run.Kill()
			events = append(events, r.NewEvents()...)
		}
		require.NoError(t, load.Process.Kill())
		require.ErrorContains(t, load.Wait(), "killed", "pgbench stopped by itself")
		r.Await("select count(*) = 0 from pg_stat_activity where application_name = 'pgbench'")

		// Reading the file checks that seq rises and that each event follows from the last.
		events = append(events, r.Sync()...)
		r.RequireInSync("pgbench_accounts", "pgbench_branches", "pgbench_tellers", "pgbench_history", "churn")
		copied := map[string]bool{}
		for _, line := range events.Of(event.Snapshot).Brief() {
			require.False(t, copied[line], "%s came twice", line)
			copied[line] = true
		}
		require.NotEmpty(t, events.Of(event.Update))
	})
}
