package faults_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/pgtest"
	"github.com/pgwake/pgwake/tests/rig"
)

func TestSilentConnectionIsReplaced(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		proxy := throughProxy(r)
		r.Seed(table)
		stream := follow(r)
		proxy.Silence()
		change(r.DB)
		requireEvents(r, intact(r.Mode)...)
		require.Contains(t, stream.Stop().Stderr, "went silent")
		proxy.Cut()
		requireSound(r, r.Mode)
	})
}

func TestCutConnectionsLoseAndRepeatNothing(t *testing.T) {
	rig.EachMode(t, func(_ *testing.T, r *rig.Rig) {
		proxy := throughProxy(r)
		copied := r.Seed(table)
		stream := follow(r)
		writes := startCounter(r)
		var events rig.Events
		for range 4 {
			writes.advance()
			proxy.Cut()
			events = append(events, r.AwaitEvents(10)...)
		}
		writes.stop()
		stream.Stop()
		writes.require(append(events, r.Sync()...), copied[len(copied)-1].Seq, r.Mode != event.Xmin)
		requireGaps(r)
	})
}

const walsender = "select coalesce(max(active_pid), 0) from pg_replication_slots where database = current_database()"

func TestReconnectEveryRecyclesTheWalsender(t *testing.T) {
	r := alone(t, event.Logical)
	copied := r.Seed(table)
	stream := follow(r, "--reconnect-every", "200ms")
	writes := startCounter(r)
	pids := map[string]bool{"0": true}
	rig.Until(t, "four walsenders", func() bool {
		writes.advance()
		pids[r.Strings(walsender)[0]] = true
		return len(pids) > 4
	})
	writes.stop()
	require.NotContains(t, stream.Stop().Stderr, "failed")
	writes.require(r.Sync(), copied[len(copied)-1].Seq, true)
	requireGaps(r)
}

func TestKeepalivesAreAnsweredWhileBusy(t *testing.T) {
	const timeout = 3 * time.Second
	r := alone(t, event.Logical, "wal_sender_timeout="+timeout.String())
	r.Seed(table)
	stream := follow(r)
	requireEvents(r, changeAgain(r)...)
	pid := r.Strings(walsender)

	// A backfill by a slow condition keeps pgwake from reading, while changes pile up.
	backfill := r.Start("backfill", "--table", "t", "--where", fmt.Sprintf("case when id = 3 then pg_sleep(%f) is null else false end", 1.5*timeout.Seconds()))
	r.Await("select exists (select from pg_stat_activity where wait_event = 'PgSleep')")
	r.Exec("insert into t select n, repeat(md5(n::text), 1500) from generate_series(10, 209) n")
	require.Zero(t, backfill.Wait().Status)
	require.Len(t, r.AwaitEvents(200).Of(event.Insert), 200)
	require.Equal(t, pid, r.Strings(walsender))
	require.NotContains(t, stream.Stop().Stderr, "reconnecting")
}

// stuckWebhook takes requests and never answers. The channel closes at the first.
func stuckWebhook(t *testing.T) (url string, called <-chan struct{}) {
	first := make(chan struct{})
	note := sync.OnceFunc(func() { close(first) })
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body) // only then is a hang-up noticed
		note()
		<-request.Context().Done()
	}))
	t.Cleanup(server.Close)
	return server.URL, first
}

func requireSlotPasses(r *rig.Rig) {
	r.T.Helper()
	r.Await("select confirmed_flush_lsn >= $1::text::pg_lsn from pg_replication_slots where database = current_database()",
		r.Strings("select pg_current_wal_lsn()")[0])
}

func TestBlockedSinkHoldsNeitherWALNorShutdown(t *testing.T) {
	t.Parallel()
	for _, interval := range []string{"50ms", "1h"} {
		t.Run("interval "+interval, func(t *testing.T) {
			r := alone(t, event.Logical)
			r.Seed(table)
			url, called := stuckWebhook(t)
			stream := follow(r, "--sink", url, "--interval", interval)
			<-called
			events := len(everyVersion)
			change(r.DB)
			arrived := r.AwaitEvents(events)
			require.Equal(t, everyVersion, told(arrived))
			r.Await("select confirmed_flush_lsn > $1::text::pg_lsn from pg_replication_slots", *arrived[events-1].Source.LSN)

			// WAL that pgwake has no cause to read, and that the walsender wants confirmed.
			r.Server.Database(t)
			began := time.Now()
			r.Server.Stop(pgtest.Fast)
			require.Less(t, time.Since(began), 15*time.Second)
			r.Server.Start()
			requireEvents(r, changeAgain(r)...)
			stream.Stop()
			requireGaps(r)
		})
	}
}

func TestSlotAdvancesWhileTablesAreQuiet(t *testing.T) {
	r := alone(t, event.Logical)
	r.Seed(table)
	busy := r.Server.Database(t)
	busy.Exec(table)
	written := r.Strings("select pg_current_wal_lsn()")[0]
	requireSync(r, nil)
	require.Equal(t, []string{"t"}, r.Strings("select confirmed_flush_lsn >= $1::text::pg_lsn from pg_replication_slots", written))

	stream := follow(r)
	change(busy)
	written = r.Strings("select pg_current_wal_lsn()")[0]
	// What the slot retains moves at the records that a checkpoint writes.
	rig.Until(t, "the slot to let go of the WAL", func() bool {
		busy.Admin("update t set v = v; checkpoint")
		requireSlotPasses(r)
		return r.Strings("select restart_lsn >= $1::text::pg_lsn from pg_replication_slots", written)[0] == "t"
	})
	stream.Stop()
	require.Empty(t, r.NewEvents())
}

func TestFrozenProcessWhoseConnectionsAreEndedResumes(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		r.Seed(table)
		stream := follow(r)
		require.NoError(t, stream.Signal(syscall.SIGSTOP))
		r.Exec(fmt.Sprintf("select pg_terminate_backend(pid) from pg_stat_activity where application_name like 'pgwake %%:%d %%'", stream.PID()))
		change(r.DB)
		require.NoError(t, stream.Signal(syscall.SIGCONT))
		requireEvents(r, intact(r.Mode)...)
		stream.Stop()
		requireSound(r, r.Mode)
	})
}
