package faults_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/status"
	"github.com/pgwake/pgwake/tests/rig"
)

func TestSlotIsLetGoPastTheWALCeiling(t *testing.T) {
	t.Parallel()
	for _, action := range []string{"heal", "fail"} {
		t.Run(action, func(t *testing.T) {
			r := alone(t, event.Logical)
			r.Seed(table)
			stream := follow(r, "--max-wal", "1MiB", "--on-gap", action)
			// An open transaction makes the slot keep all that is written after it.
			_, commit := openWrite(r, "update t set v = 'b' where id = 3")
			conn := r.Connect()
			rig.Until(t, "the ceiling", func() bool {
				_, err := conn.Exec(t.Context(), "select pg_logical_emit_message(true, 'filler', repeat('x', 50000)), pg_sleep(0.05)")
				require.NoError(t, err)
				return strings.Contains(stream.Log(), "--max-wal")
			})
			r.Await("select not exists (select from pg_replication_slots where confirmed_flush_lsn is not null)")
			commit()
			if action == "fail" {
				require.Equal(t, 1, stream.Wait().Status)
				requireSync(r, []string{"update 3=b"})
				requireSound(r, event.Logical, "slot was dropped")
				return
			}
			requireEvents(r, "update 3=b")
			awaitMode(r, event.Logical)
			stream.Stop()
			requireSound(r, event.Logical, "--max-wal")
		})
	}
}

const queueSize = "select pg_table_size('pgwake_default.queue_0') + pg_table_size('pgwake_default.queue_1')"

// flood writes 8 MB of versions of row 3, and leaves it as it was.
const flood = `do $$ begin
	for i in 1..400 loop update t set v = repeat(md5(i::text), 300) where id = 3; end loop;
	update t set v = 'a' where id = 3; end $$`

func TestQueueKeepsItsCeilingWithPgwakeStopped(t *testing.T) {
	r := alone(t, event.Trigger)
	r.Flags = []string{"--max-queue", "1MiB"}
	r.Seed(table)
	restored := r.Server.Database(t)
	restore := exec.Command(r.Server.Bin("psql"), "--quiet", "--no-psqlrc", "--set=ON_ERROR_STOP=1", restored.URL)
	restore.Stdin = strings.NewReader(dump(t, r.DB, "--no-owner"))
	output, err := restore.CombinedOutput()
	require.NoError(t, err, string(output))

	r.Exec(flood)
	restored.Exec(flood)
	require.Equal(t, []string{"t"}, r.Strings(queueSize+" between 1e6 and 1.5e6"))
	require.Equal(t, []string{"t"}, restored.Strings(queueSize+" between 1e6 and 1.5e6"), "in a restored dump")

	change(r.DB)
	requireSync(r, differences)
	require.Equal(t, []string{"t"}, r.Strings(queueSize+" < 1e5"))
	requireSound(r, event.Trigger, "--max-queue")

	rig.New(t, restored, "").Must("teardown", "--yes")
	require.Empty(t, objects(restored))
}

func TestQueueKeepsItsCeilingHoweverItIsWritten(t *testing.T) {
	const write = "update t set v = repeat(md5(random()::text), 600) where id = 3"
	for name, fill := range map[string]func(r *rig.Rig){
		"without statistics": func(r *rig.Rig) { r.Admin("set track_counts = off; " + flood) },
		"a session for each write": func(r *rig.Rig) {
			for range 60 {
				conn := r.Connect()
				_, err := conn.Exec(r.T.Context(), write)
				require.NoError(r.T, errors.Join(err, conn.Close(r.T.Context())))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := alone(t, event.Trigger)
			r.Flags = []string{"--max-queue", "1MiB"}
			r.Seed(table)
			fill(r)
			require.Equal(t, []string{"t"}, r.Strings(queueSize+" between 1e6 and 1.5e6"))
		})
	}
}

func TestQueueKeepsItsCeilingWhileRunning(t *testing.T) {
	r := alone(t, event.Trigger)
	r.Seed(table)
	stream := follow(r, "--max-queue", "1MiB")
	r.Exec(flood + "; update t set v = 'b' where id = 1")
	requireEvents(r, "update 1=b")
	awaitMode(r, event.Trigger)
	stream.Stop()
	requireSound(r, event.Trigger, "--max-queue")
}

func TestTemporarySlotLeavesNoneAndHealsAtEachStart(t *testing.T) {
	r := alone(t, event.Logical)
	r.Flags = []string{"--slot", "temporary"}
	const noSlot, cause = "select not exists (select from pg_replication_slots)", "temporary slot"
	r.Seed(table)
	r.Await(noSlot)
	change(r.DB)
	stream := follow(r)
	requireEvents(r, differences...)
	awaitMode(r, event.Logical)
	requireEvents(r, changeAgain(r)...)
	require.NotContains(t, stream.Stop().Stderr, "without limit")
	r.Await(noSlot)

	stream = follow(r)
	stream.Kill()
	r.Await(noSlot)
	r.Exec("delete from t where id = 1")
	requireSync(r, []string{"delete 1"})
	requireGaps(r, cause, cause, cause)
}

func TestStopThatLeavesAnUnboundedSlotSaysSo(t *testing.T) {
	r := alone(t, event.Logical)
	r.Exec(table)
	for _, log := range []string{r.Must(r.Capture("sync")...).Stderr, follow(r).Stop().Stderr} {
		require.Regexp(t, "pgwake_default_"+r.Name+".*max_slot_wal_keep_size.*--slot temporary", log)
	}
	r.Server.Restart("max_slot_wal_keep_size=1GB")
	require.NotContains(t, follow(r).Stop().Stderr, "max_slot_wal_keep_size")
}

func TestHugeTransactionShowsNothingUntilItCommits(t *testing.T) {
	const rows = 5000
	r := alone(t, event.Logical, "logical_decoding_work_mem=64kB")
	r.Seed(table)
	stream := follow(r)
	insert := fmt.Sprintf("insert into t select n, 'a' from generate_series(10, 9 + %d) n", rows)
	r.Exec("begin; " + insert + "; rollback")
	_, commit := openWrite(r, insert)
	change(r.DB)
	requireEvents(r, everyVersion...)
	commit()
	require.Len(t, r.AwaitEvents(rows).Of(event.Insert), rows)
	stream.Stop()
	requireGaps(r)
	rig.Until(t, "status to show the spill", func() bool {
		var report status.Report
		require.NoError(t, json.Unmarshal([]byte(r.Must("status", "--json").Stdout), &report))
		return report.Probe.Slot.SpillBytes > 0 || r.Server.Version < 14 // 13 does not count it
	})
}
