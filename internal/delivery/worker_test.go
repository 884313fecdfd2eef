package delivery

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks"
)

func TestEachSinkResumesAtItsOwnCursor(t *testing.T) {
	simulate(t, func(r *rig) {
		first, second := &destination{id: "first"}, &destination{id: "second"}
		r.admit(first, second)
		r.restart(first)
		r.insert(r.a, "1")
		require.Equal(r, "a 1", first.took())
		require.Equal(r, "absent", r.state("second"))

		r.restart(first, second)
		r.insert(r.a, "2")
		require.Equal(r, "a 2", first.took())
		require.Equal(r, "a 1, a 2", second.took())
	})
}

func TestAReplicasOwnCursorCounts(t *testing.T) {
	simulate(t, func(r *rig) {
		replica := &destination{id: "replica", replica: true}
		r.admit(replica)
		r.insert(r.a, "1")
		r.insert(r.a, "2")
		replica.took()

		replica.set(func() { replica.cursor-- }) // restored from a backup
		r.restart(replica)
		require.Equal(r, "a 2", replica.took())
		require.Empty(r, r.Seeds(r.a))

		replica.set(func() { replica.found = false }) // emptied
		r.restart(replica)
		require.NotEmpty(r, r.Seeds(r.a))
	})
}

func TestAReplicaAheadOfTheLogHasEverySinkSeeded(t *testing.T) {
	simulate(t, func(r *rig) {
		replica, file := &destination{id: "replica", replica: true}, &destination{id: "file"}
		r.admit(replica, file)
		replica.set(func() { replica.cursor = 100 })
		r.restart(replica, file)
		require.Len(r, r.Seeds(r.a), 2)
		r.insert(r.a, "1")
		require.EqualValues(r, 101, r.head().Seq)
		require.Empty(r, file.took())
	})
}

func TestAFailingSinkIsRetriedAndHoldsUpNoOther(t *testing.T) {
	simulate(t, func(r *rig) {
		flaky, sound := &destination{id: "flaky"}, &destination{id: "sound"}
		r.admit(flaky, sound)
		flaky.fail(errDown)
		r.insert(r.a, "1")
		require.Equal(r, "a 1", sound.took())
		require.Equal(r, "retrying", r.state("flaky"))

		began := time.Now()
		require.ErrorIs(r, r.Drain(r.Context(), "", time.Minute), errDown)
		require.Equal(r, time.Minute, time.Since(began))
		r.ok(r.Drain(r.Context(), "sound", 0))
		r.ok(r.Dead())
		flaky.set(func() { require.InDelta(r, 14, flaky.opens, 6, "the pauses grow") })

		flaky.fail(nil)
		r.ok(r.Drain(r.Context(), "", time.Hour))
		require.Equal(r, "a 1", flaky.took())
		require.Equal(r, "active", r.state("flaky"))
	})
}

func TestABusySinkIsLeftAloneForAsLongAsItAsks(t *testing.T) {
	simulate(t, func(r *rig) {
		busy := &destination{id: "busy"}
		r.admit(busy)
		busy.fail(&sinks.BusyError{After: time.Minute, Err: errDown})
		r.insert(r.a, "1")
		busy.fail(nil)
		r.pass(59 * time.Second)
		require.Empty(r, busy.took())
		r.pass(time.Second)
		require.Equal(r, "a 1", busy.took())
	})
}

func TestARefusalEndsASyncButNotAStreamThatFollows(t *testing.T) {
	for _, follow := range []bool{false, true} {
		simulate(t, func(r *rig) {
			sink := &destination{id: "sink"}
			r.Follow(follow)
			r.admit(sink)
			sink.fail(&sinks.RefusedError{Err: errDown})
			r.insert(r.a, "1")
			require.ErrorIs(r, r.Drain(r.Context(), "", time.Hour), errDown)
			require.Equal(r, "stopped", r.state("sink"))
			require.Equal(r, follow, r.Dead() == nil)
			sink.fail(nil)
			r.pass(time.Minute)
			require.Equal(r, follow, sink.took() == "a 1")
		})
	}
}

func TestAClosedPipeWakesTheEngine(t *testing.T) {
	simulate(t, func(r *rig) {
		stdout := &destination{id: "stdout"}
		r.admit(stdout)
		r.woken()
		stdout.fail(&sinks.RefusedError{Err: syscall.EPIPE})
		r.insert(r.a, "1")
		require.True(r, r.woken())
		require.ErrorIs(r, r.Dead(), ErrClosedPipe)
	})
}

func TestStopInterruptsAStuckWrite(t *testing.T) {
	simulate(t, func(r *rig) {
		stuck := &destination{id: "stuck"}
		r.admit(stuck)
		release := stuck.stall()
		r.insert(r.a, "1")
		require.Empty(r, stuck.took())
		began := time.Now()
		r.Stop()
		require.Equal(r, stopGrace, time.Since(began))
		release()
		r.start(stuck)
		require.Equal(r, "a 1", stuck.took())
	})
}

func TestOnlyASinkThatIsNotInUseCanBeForgotten(t *testing.T) {
	simulate(t, func(r *rig) {
		sink := &destination{id: "sink"}
		r.admit(sink)
		require.ErrorContains(r, r.Forget("sink"), "is in use")
		require.ErrorContains(r, r.Forget("other"), "it knows: sink")
		r.restart()
		r.ok(r.Forget("sink"))
		r.restart(sink)
		require.NotEmpty(r, r.Seeds(r.a))
	})
}

func TestATableRenamedIntoASelectionIsSeeded(t *testing.T) {
	simulate(t, func(r *rig) {
		sink := &destination{id: "sink", tables: func(s *event.Shape) bool { return s.Name != "hidden" }}
		r.admit(sink)
		hidden := r.shape(3, "hidden")
		r.schema(hidden, &event.Detail{})
		r.insert(hidden, "1")
		r.woken()
		c := r.shape(3, "c")
		r.schema(c, &event.Detail{Previous: hidden})
		r.insert(c, "2")
		require.Empty(r, sink.took())
		require.True(r, r.woken())
		r.done(r.begin(c, "1"))
		r.insert(c, "3")
		require.Equal(r, "c schema, c truncate, c 1, c 3", sink.took())
	})
}
