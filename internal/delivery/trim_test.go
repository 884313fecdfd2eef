package delivery

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/store"
)

func TestTheLogKeepsWhatIsRecentOrUnacknowledged(t *testing.T) {
	simulate(t, func(r *rig) {
		quick, slow := &destination{id: "quick"}, &destination{id: "slow"}
		r.SetLimits(1<<30, time.Minute)
		r.admit(quick, slow)
		acknowledged := r.head().Seq
		release := slow.stall()
		r.insert(r.a, "1")
		r.pass(59 * time.Second)
		require.Zero(r, r.head().Trimmed)
		r.pass(time.Minute)
		require.Equal(r, acknowledged, r.head().Trimmed)
		release()
		r.ok(r.Trim())
		require.Zero(r, r.head().Bytes())
	})
}

func TestAFullLogWaitsForALiveSink(t *testing.T) {
	simulate(t, func(r *rig) {
		slow := &destination{id: "slow"}
		r.SetLimits(5000, time.Hour)
		r.admit(slow)
		release := slow.stall()
		r.fill(4)
		began := time.Now()
		r.ok(r.WaitForRoom(r.Context()))
		require.Zero(r, time.Since(began))

		r.fill(6)
		impatient, cancel := context.WithTimeout(r.Context(), 20*time.Second)
		defer cancel()
		require.ErrorIs(r, r.WaitForRoom(impatient), context.DeadlineExceeded)
		release()
		r.ok(r.WaitForRoom(r.Context()))
		require.LessOrEqual(r, r.head().Bytes(), int64(5000))
		require.Len(r, strings.Split(slow.took(), ", "), 10)
	})
}

func TestAFullLogLeavesOtherSinksBehind(t *testing.T) {
	for name, c := range map[string]struct {
		failure error
		wait    time.Duration
	}{
		"failing": {errDown, failingGrace},
		"refused": {&sinks.RefusedError{Err: errDown}, 0},
		"stuck":   {nil, writingGrace},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(r *rig) {
				sink, release := &destination{id: "sink"}, func() {}
				r.Follow(true)
				r.SetLimits(5000, time.Hour)
				r.admit(sink)
				sink.fail(c.failure)
				if c.failure == nil {
					release = sink.stall()
				}
				r.insert(r.a, "1")
				sink.took()
				r.fill(10)
				began := time.Now()
				r.ok(r.WaitForRoom(r.Context()))
				require.WithinRange(r, time.Now(), began.Add(c.wait), began.Add(c.wait+trimEvery))

				sink.fail(nil)
				release()
				r.pass(time.Minute)
				require.NotContains(r, sink.took(), "b", "no event may follow a hole")
				require.Equal(r, "seeding", r.state("sink"))
				require.True(r, r.seed(r.b).Truncate)
			})
		})
	}
}

func TestTrimmingAfterStopLeavesNoSinkBehind(t *testing.T) {
	simulate(t, func(r *rig) {
		sink := &destination{id: "sink"}
		r.SetLimits(5000, 0)
		r.admit(sink)
		r.Stop()
		r.fill(10)
		r.ok(r.Trim())
		r.start(sink)
		require.Len(r, strings.Split(sink.took(), ", "), 10)
	})
}

func TestTheLogIsKeptWithinItsLimitInsideATransaction(t *testing.T) {
	simulate(t, func(r *rig) {
		replica := &destination{id: "replica", replica: true}
		r.SetLimits(5000, time.Hour)
		r.admit(replica)
		for range 10 {
			r.commitOpen(store.Everyone, row(r.a, "1", 1000))
		}
		r.pass(trimEvery)
		require.LessOrEqual(r, r.head().Bytes(), int64(5000))
		require.Empty(r, replica.took())
		r.ok(r.writer.Commit(false))
		require.Len(r, strings.Split(replica.took(), ", "), 10)
	})
}
