package capture_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/rig"
)

func TestABackfillOutlivesItsConnection(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		r.Seed(createT + "insert into t select generate_series(1, 3)")
		// The condition waits for a lock, which holds the scan where it can be ended.
		interrupt := func() *rig.Process {
			holder := session(r)
			holder("select pg_advisory_lock(7)")
			backfill := r.Start("backfill", "--table", "t", "--where", "pg_advisory_xact_lock_shared(7) is not null")
			r.Await("select count(pg_terminate_backend(pid)) > 0 from pg_locks where locktype = 'advisory' and objid = 7 and not granted")
			holder("select pg_advisory_unlock(7)")
			return backfill
		}
		all := numbered("snapshot t %d", 1, 3)

		require.Equal(t, 1, interrupt().Wait().Status)
		require.Equal(t, all, r.Sync().Brief(), "the next sync finishes it")

		r.Run().AwaitLog("capturing in")
		result := interrupt().Wait()
		require.Zero(t, result.Status, result.Stderr)
		require.Equal(t, all, r.AwaitEvents(3).Of(event.Snapshot).Brief())
	})
}
