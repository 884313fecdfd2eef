package faults_test

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
)

// script is pgbench's own transaction on fewer accounts, which also come and go.
const script = `\set aid random(1, 500)
\set gone random(1, 500)
\set tid random(1, 10)
\set delta random(-5000, 5000)
begin;
update pgbench_branches set bbalance = bbalance + :delta;
update pgbench_tellers set tbalance = tbalance + :delta where tid = :tid;
insert into pgbench_accounts as a values (:aid, 1, :delta) on conflict (aid) do update set abalance = a.abalance + :delta;
delete from pgbench_accounts where aid = :gone and aid % 5 = 0;
insert into pgbench_history values (:tid, 1, :aid, :delta, now());
end;
`

func TestTourUnderPgbenchWithKillsLeavesTheReplicaEqual(t *testing.T) {
	r := alone(t, tour[0])
	output, err := exec.Command(r.Server.Bin("pgbench"), "--initialize", "--init-steps=tp", r.URL).CombinedOutput()
	require.NoError(t, err, string(output))
	replica := r.Server.Database(t)
	r.Flags = []string{"--sink", replica.URL}
	r.Seed(`insert into pgbench_branches values (1, 0); insert into pgbench_tellers select generate_series(1, 10), 1, 0;
		insert into pgbench_accounts select generate_series(1, 500), 1, 0`)
	r.Mode = ""

	path := filepath.Join(r.Dir, "script.sql")
	require.NoError(t, os.WriteFile(path, []byte(script), 0o600))
	bench := exec.CommandContext(t.Context(), r.Server.Bin("pgbench"), "--no-vacuum", "--client=3", "--rate=60", "--time=600", "--file", path, r.URL)
	var complaints strings.Builder
	bench.Stderr = &complaints
	require.NoError(t, bench.Start())

	stream := follow(r)
	for _, to := range tour[1:] {
		move := r.Start(migrate(to)...)
		stream.AwaitLog("moving to " + string(to))
		delay := rand.N(150 * time.Millisecond)
		t.Logf("killing %s into the move to %s", delay, to)
		time.Sleep(delay)
		stream.Kill()
		move.Kill()
		stream = follow(r)
		// A kill may come before the wish is stored.
		r.Must(migrate(to)...)
		awaitMode(r, to)
		require.Equal(t, objectsOf[to], objects(r.DB))
	}
	require.NoError(t, bench.Process.Kill())
	require.Error(t, bench.Wait())
	require.Empty(t, complaints.String(), "the application noticed")
	r.Await("select not exists (select from pg_stat_activity where application_name = 'pgbench')")
	stream.Kill()

	events := r.Sync()
	require.NotEmpty(t, events)
	require.Empty(t, events.Of(event.Snapshot, event.Truncate, event.Schema))
	for _, name := range []string{"pgbench_accounts", "pgbench_branches", "pgbench_tellers", "pgbench_history"} {
		rows := "select t::text from " + name + " t order by 1"
		require.Equal(t, r.Strings(rows), replica.Strings(rows), name)
		r.RequireInSync(name)
	}
	requireGaps(r)
}
