package faults_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/rig"
)

// twin returns a rig with a copy of a stopped stream's folder, as on another machine.
func twin(r *rig.Rig) *rig.Rig {
	other := rig.New(r.T, r.DB, r.Mode)
	require.NoError(r.T, os.CopyFS(other.Dir, os.DirFS(r.Dir)))
	other.NewEvents()
	return other
}

func TestTwoProcessesCannotFeedOneStream(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		r.Seed(table)
		copied, fresh := twin(r), rig.New(t, r.DB, r.Mode)
		stream := follow(r)
		requireRefusal(r, r.Capture("sync"), fmt.Sprint("pid ", stream.PID()))
		holder := fmt.Sprintf(":%d ", stream.PID())
		rivals := []*rig.Process{copied.Run(), fresh.Start(fresh.Capture("sync", "--reset")...), fresh.Start("teardown", "--yes", "--state", "none")}
		for _, p := range rivals {
			result := p.Wait()
			require.Equal(t, 1, result.Status, result.Stderr)
			require.Contains(t, result.Stderr, holder)
		}
		r.Exec("insert into t values (5, 'a')")
		requireEvents(r, "insert 5=a")
		stream.Stop()
		require.Empty(t, fresh.NewEvents())
		requireSound(r, r.Mode)
	})
}

func TestTwoProcessesCannotFeedOneStreamThroughAPooler(t *testing.T) {
	r := alone(t, event.Xmin)
	r.Env = []string{"PGWAKE_SOURCE=" + r.Via(r.Server.PgBouncer(t))}
	r.Seed(table)
	copied := twin(r)
	copied.Env = r.Env
	stream := follow(r)
	requireRefusal(copied, copied.Capture("sync"), "is being fed by")
	stream.Kill()
	copied.Sync()
	copied.RequireInSync("t")
}

// Each copy has a sink of its own here, and neither may be left with a silent gap.
func TestTwoCopiesOneAfterTheOther(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		r.Seed(table)
		other := twin(r)
		other.Sync()
		change(r.DB)
		requireSync(r, intact(r.Mode))
		requireSync(other, differences)
		cause := map[event.Mode][]string{event.Logical: {"ahead of the stored position"}, event.Trigger: {"another copy of the state"}}[r.Mode]
		requireSound(other, r.Mode, cause...)
		requireSync(r, []string{"update 3=z"})
		requireGaps(r, cause...)
	})
}

// The sink is ahead of a state folder that was put back from a copy. It must
// come out level, without an id being used for two events.
func TestOldCopyOfTheStateMeetsASinkThatIsAhead(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		r.Seed(table)
		old := twin(r)
		change(r.DB)
		requireSync(r, intact(r.Mode))
		putBack(r, old)
		r.Exec("update t set v = 'd' where id = 1; delete from t where id = 4")
		require.Contains(t, r.Must(r.Capture("sync")...).Stderr, "another copy")
		require.Equal(t, []string{"schema", "truncate", "snapshot 3=a", "snapshot 1=d"}, told(r.NewEvents()))
		r.RequireInSync("t")
	})
}

func TestTeardownLeavesTheSchemaAsItWas(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		r.Exec(table + `; create table keyless (v text); create table parted (id int primary key) partition by range (id);
			create table leaf partition of parted default`)
		before := dump(t, r.DB, "--schema-only")
		r.Sync()
		requireRefusal(r, []string{"teardown"}, "--yes")
		require.Equal(t, objectsOf[r.Mode], objects(r.DB))
		r.Must("teardown", "--yes")
		require.Equal(t, before, dump(t, r.DB, "--schema-only"))
		require.Empty(t, objects(r.DB))
		require.Contains(t, r.Must("teardown", "--yes").Stdout, "nothing")

		// The state folder is kept, so the stream can be taken up again.
		change(r.DB)
		requireSync(r, differences)
		requireSound(r, r.Mode, map[event.Mode][]string{event.Logical: {"slot was dropped"}, event.Trigger: {"queue was dropped"}}[r.Mode]...)
	})
}

func TestTeardownWithoutTheStateFolderSparesOtherStreams(t *testing.T) {
	rig.In(t, feeds, func(t *testing.T, r *rig.Rig) {
		r.Seed(table)
		const slots = "select slot_name from pg_replication_slots"
		before, slotsBefore := dump(t, r.DB, "--schema-only"), r.Strings(slots)
		lost := rig.New(t, r.DB, r.Mode)
		lost.Sync("--name", "default_2")
		change(r.DB)
		require.NoError(t, os.RemoveAll(lost.State()))
		lost.Must("teardown", "--yes", "--name", "default_2")
		require.NoDirExists(t, lost.State())
		require.Equal(t, before, dump(t, r.DB, "--schema-only"))
		require.Equal(t, slotsBefore, r.Strings(slots))
		requireSync(r, everyVersion)
		requireGaps(r)
	})
}
