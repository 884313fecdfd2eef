package replica_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/tests/rig"
)

func runs(process *rig.Process) int { return strings.Count(process.Log(), "synced in") }

func TestAScheduleSleepsBetweenRunsAndCatchesUpOnce(t *testing.T) {
	eachMode(t, func(t *testing.T, p *pair) {
		p.Exec(shop)
		const newYear = "0 0 1 1 *"
		process := p.Run("--schedule", newYear)
		process.AwaitLog("53 copied")
		p.requireEqual(t, "t", "bag")
		asleep := func() {
			p.As("postgres").Await("select not exists (select from pg_stat_activity where usename in ($1, $2))", p.Role, p.replica.Role)
		}
		asleep()
		next := time.Date(time.Now().UTC().Year()+1, 1, 1, 0, 0, 0, 0, time.UTC)
		require.True(t, next.Equal(p.Status().NextRun))
		require.Contains(t, p.Must("status").Stdout, next.Format(time.DateOnly))
		p.verify(0)
		asleep()
		process.Stop()
		ranAt := time.Now()

		// No time was missed, so a restart waits.
		p.Exec(threeChanges)
		process = p.Run("--schedule", newYear)
		rig.Until(t, "the stream to start", func() bool { return p.Status().Running })
		require.Zero(t, runs(process))
		process.Stop()
		require.Len(t, p.NewEvents().Brief(), 53)

		rig.Until(t, "two times to be missed", func() bool { return time.Since(ranAt) > 2*time.Second })
		began := time.Now()
		process = p.Run("--schedule", "@every 1s")
		process.AwaitLog("1 inserted, 1 updated, 1 deleted")
		p.Exec("delete from t where id > 48")
		process.AwaitLog("3 deleted")
		process.Stop()
		require.LessOrEqual(t, runs(process), 1+int(time.Now().Unix()-began.Unix()), "one catch-up, then one run a second")
		p.requireEqual(t, "t")
	})
}
