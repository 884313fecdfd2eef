package delivery

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/store"
)

func TestASeedIsInterleavedWithEveryonesEvents(t *testing.T) {
	simulate(t, func(r *rig) {
		old, late := &destination{id: "old"}, &destination{id: "late"}
		r.admit(old)
		r.restart(old, late)
		require.True(r, r.woken())
		r.insert(r.a, "before")
		r.done(r.begin(r.b, "seeded"))

		seed := r.begin(r.a, "first")
		r.insert(r.a, "during")
		r.insert(r.b, "other")
		require.True(r, r.continues(seed))
		require.Equal(r, "seeding", r.state("late"))
		r.commit(seed.Audience, row(r.a, "last", 0))
		r.done(seed)
		r.insert(r.a, "after")

		require.Equal(r, "b schema, b seeded, a schema, a first, b other, a last, a after", late.took())
		require.Equal(r, "a before, a during, b other, a after", old.took())
		require.Equal(r, "active", r.state("late"))
		require.False(r, r.continues(seed))
		require.Empty(r, r.Seeds(r.a))
	})
}

func TestHalfASeedMeetsNoChangeOfSchema(t *testing.T) {
	simulate(t, func(r *rig) {
		late := &destination{id: "late"}
		r.restart(late)
		r.begin(r.a, "first")
		require.Equal(r, "a schema, a first", late.took())
		altered := r.shape(1, "a")
		r.schema(altered, &event.Detail{Previous: r.a})
		require.Empty(r, late.took())
		r.cancel()
		r.done(r.begin(altered, "again"))
		require.Equal(r, "a schema, a truncate, a again", late.took())
	})
}

func TestASinkThatLagsGetsTheSameSeed(t *testing.T) {
	simulate(t, func(r *rig) {
		sink := &destination{id: "sink"}
		r.start(sink)
		release := sink.stall()
		r.insert(r.a, "before")
		seed := r.begin(r.a, "first")
		r.insert(r.a, "during")
		r.commit(seed.Audience, row(r.a, "last", 0))
		r.done(seed)
		r.insert(r.a, "after")
		release()
		require.Equal(r, "a schema, a first, a last, a after", sink.took())
	})
}

func TestWithoutSnapshotsANewSinkIsOnlyToldOfSchemas(t *testing.T) {
	simulate(t, func(r *rig) {
		r.config.NoSnapshot = true
		r.start(&destination{id: "replica", replica: true})
		seed := r.seed(r.a)
		_, err := seed.Begin()
		r.ok(err)
		r.cancel()
		require.False(r, r.seed(r.a).Rows || r.seed(r.a).Truncate)
		r.ok(r.Reseed("replica", 1))
		require.True(r, r.seed(r.a).Rows && r.seed(r.a).Truncate)
	})
}

func TestASeedGoesOnAfterARestart(t *testing.T) {
	for _, replica := range []bool{false, true} {
		simulate(t, func(r *rig) {
			sink := &destination{id: "sink", replica: replica}
			r.start(sink)
			seed := r.begin(r.a, "first")
			require.Contains(r, sink.took(), "a first", "a table that is new to a sink fills bit by bit")

			r.restart(sink)
			require.True(r, r.continues(seed))
			resumed := r.seed(r.a)
			require.Equal(r, seed.attempt, resumed.attempt)
			r.insert(r.a, "during")
			r.commit(seed.Audience, row(r.a, "last", 0))
			r.done(resumed)
			r.insert(r.a, "after")
			require.Equal(r, "a last, a after", sink.took())
		})
	}
}

func TestANewAttemptTruncatesAndVoidsTheLast(t *testing.T) {
	simulate(t, func(r *rig) {
		sink := &destination{id: "sink"}
		r.start(sink)
		release := sink.stall()
		first := r.begin(r.a, "given")
		sink.took()
		r.commit(first.Audience, row(r.a, "skipped", 0))
		second := r.begin(r.a, "again")
		r.done(first)
		require.True(r, r.continues(second))
		r.done(second)
		release()
		require.Equal(r, "a schema, a given, a schema, a truncate, a again", sink.took())
	})
}

func TestWhatEndsAnAttempt(t *testing.T) {
	for name, lose := range map[string]func(r *rig, sink *destination){
		"forgotten":  func(r *rig, _ *destination) { r.ok(r.Forget("sink")) },
		"not stored": func(r *rig, _ *destination) { r.cancel() },
		"other tables": func(r *rig, sink *destination) {
			sink.selection = `tables=["a"] exclude=[]`
			r.start(sink)
		},
		"distrusted": func(r *rig, sink *destination) {
			r.ok(r.Distrust())
			r.start(sink)
		},
		"fallen out": func(r *rig, _ *destination) {
			r.SetLimits(1, 0)
			r.fill(1)
			r.ok(r.WaitForRoom(r.Context()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(r *rig) {
				sink := &destination{id: "sink"}
				r.start(sink)
				seed := r.begin(r.a, "first")
				sink.took()
				r.Stop()
				r.commit(seed.Audience, row(r.a, "unsent", 0))
				require.True(r, r.continues(seed))
				lose(r, sink)
				require.False(r, r.continues(seed))
				r.done(seed)

				r.restart(sink)
				require.False(r, r.continues(r.seed(r.a)))
				r.ok(r.Trim())
				require.Empty(r, r.store.Private())
			})
		})
	}
}

func TestASeedWaitsForItsSinkAndForNoOther(t *testing.T) {
	simulate(t, func(r *rig) {
		absent, slow := &destination{id: "absent"}, &destination{id: "slow"}
		r.admit(absent)
		r.restart(slow)
		r.SetLimits(5000, time.Hour)
		r.insert(r.a, "kept")
		seed := r.begin(r.a, "first")
		release := slow.stall()
		for r.seed(r.a).Ready {
			r.commit(seed.Audience, row(r.a, "large", maxBacklog/4))
		}
		require.NotEmpty(r, r.Seeds(r.a))
		began := time.Now()
		r.ok(r.WaitForRoom(r.Context()))
		require.Zero(r, time.Since(began))

		r.woken()
		release()
		require.True(r, r.woken())
		require.True(r, r.seed(r.a).Ready)
		r.pass(trimEvery)
		require.Empty(r, r.store.Private())
		r.restart(absent)
		require.Equal(r, "a kept", absent.took())
	})
}

func TestASinkThatIsDownIsNotReady(t *testing.T) {
	simulate(t, func(r *rig) {
		sink := &destination{id: "sink"}
		r.start(sink)
		r.woken()
		sink.fail(errDown)
		seed := r.begin(r.a, "first")
		require.True(r, r.woken())
		require.Empty(r, r.Seeds(r.a))

		sink.fail(nil)
		r.pass(time.Minute)
		require.True(r, r.woken())
		require.True(r, r.seed(r.a).Ready)
		require.True(r, r.continues(seed))
		require.Equal(r, "a schema, a first", sink.took())
	})
}

// reseeding runs a test on a replica that has had the start of a new copy of a, and then a change to b.
func reseeding(t *testing.T, test func(r *rig, replica *destination, seed *Seed)) {
	simulate(t, func(r *rig) {
		replica := &destination{id: "replica", replica: true}
		r.admit(replica)
		r.ok(r.Reseed("replica", 1))
		seed := r.begin(r.a, "first")
		r.insert(r.b, "other")
		require.Empty(r, replica.took())
		test(r, replica, seed)
	})
}

func TestAReplicaGetsATableAgainInOneTransaction(t *testing.T) {
	for name, interrupt := range map[string]func(r *rig, replica *destination){
		"undisturbed": func(*rig, *destination) {},
		"restarted":   func(r *rig, replica *destination) { r.restart(replica) },
		"cut off": func(r *rig, replica *destination) {
			replica.fail(errDown)
			r.insert(r.a, "during")
			r.pass(time.Minute)
			replica.fail(nil)
			r.pass(time.Minute)
		},
	} {
		t.Run(name, func(t *testing.T) {
			reseeding(t, func(r *rig, replica *destination, seed *Seed) {
				interrupt(r, replica)
				require.True(r, r.continues(seed))
				r.commit(seed.Audience, row(r.a, "last", 0))
				require.Empty(r, replica.took())
				r.done(r.seed(r.a))
				require.Equal(r, "a schema, a truncate, a first, b other, a last", replica.lastCommit())
			})
		})
	}
}

func TestAReplicaCommitsEachTableOfASeedByItself(t *testing.T) {
	reseeding(t, func(r *rig, replica *destination, seed *Seed) {
		release := replica.stall()
		r.insert(r.a, "during")
		replica.took()
		r.commit(seed.Audience, row(r.a, "last", 0))
		r.done(seed)
		r.ok(r.Reseed("replica", 2))
		r.begin(r.b, "first")
		release()
		require.Equal(r, "a schema, a truncate, a first, b other, a last", replica.took())
	})
}

func TestASeedMayEndWithinASourceTransaction(t *testing.T) {
	reseeding(t, func(r *rig, replica *destination, seed *Seed) {
		release := replica.stall()
		r.commitOpen(seed.Audience, row(r.a, "last", 0))
		replica.took()
		r.done(seed)
		r.commitOpen(store.Everyone, row(r.a, "after", 0))
		release()
		require.Zero(r, r.Status(nil)[0].BusySince, "it has been handed the whole log")
		r.commit(store.Everyone)
		require.Equal(r, "a schema, a truncate, a first, b other, a last, a after", replica.lastCommit())
	})
}

func TestAReplicaRollsBackASeedThatIsGivenUp(t *testing.T) {
	for name, c := range map[string]struct {
		giveUp func(r *rig, seed *Seed)
		want   string
	}{
		"cancelled": {func(r *rig, _ *Seed) { r.cancel() }, "b other"},
		"sync ends": {func(r *rig, _ *Seed) { r.ok(r.Drain(r.Context(), "", 0)) }, "b other"},
		"begun again": {func(r *rig, _ *Seed) { r.done(r.begin(r.a, "again")) },
			"b other, a schema, a truncate, a again"},
	} {
		t.Run(name, func(t *testing.T) {
			reseeding(t, func(r *rig, replica *destination, seed *Seed) {
				c.giveUp(r, seed)
				require.Equal(r, c.want, replica.took())
				require.False(r, r.continues(seed))
			})
		})
	}
}

func TestASeedIsVoidIfItsTableLeftTheSelectionMeanwhile(t *testing.T) {
	simulate(t, func(r *rig) {
		replica := &destination{id: "replica", replica: true, tables: func(s *event.Shape) bool { return s.Name != "hidden" }}
		r.admit(replica)
		r.ok(r.Reseed("replica", 1))
		seed := r.begin(r.a, "first")
		release := replica.stall()
		r.insert(r.b, "other")
		replica.took()
		hidden, back := r.shape(1, "hidden"), r.shape(1, "a")
		r.schema(hidden, &event.Detail{Previous: r.a})
		r.commit(seed.Audience, row(hidden, "missed", 0))
		r.schema(back, &event.Detail{Previous: hidden})
		r.done(seed)
		release()
		require.Equal(r, "b other", replica.took())
		require.NotEmpty(r, r.Seeds(back))
	})
}

func TestAReplicasLongSeedFillsNeitherTheDiskNorTheLog(t *testing.T) {
	for _, restart := range []bool{false, true} {
		reseeding(t, func(r *rig, replica *destination, seed *Seed) {
			r.SetLimits(1<<20, time.Hour)
			for range 9 {
				r.commit(seed.Audience, row(r.a, "large", maxBacklog/4))
			}
			r.pass(trimEvery)
			require.Empty(r, r.store.Private())
			if restart {
				r.restart(replica)
				require.False(r, r.continues(seed), "the rows that it rolled back are gone")
				require.Empty(r, replica.took())
				return
			}
			r.commit(store.Everyone, row(r.b, "large", 2<<20))
			r.ok(r.WaitForRoom(r.Context()))
			require.True(r, r.continues(seed))
			r.done(seed)
			require.Len(r, strings.Split(replica.lastCommit(), ", "), 14)
		})
	}
}

func TestASinkHearsOfATableThatWentWhileItWasOutOfTheLog(t *testing.T) {
	simulate(t, func(r *rig) {
		sink := &destination{id: "sink"}
		r.admit(sink)
		r.Stop()
		dropped := &event.Detail{Previous: r.a, Dropped: true}
		r.schema(r.a, dropped)
		r.SetLimits(0, 0)
		r.ok(r.WaitForRoom(r.Context()))
		r.restart(sink)

		gone := func(shape *event.Shape) bool { return shape.Name == "a" }
		notices := r.Notices(gone)
		require.Len(r, notices, 1)
		require.Equal(r, []*event.Shape{r.a}, notices[0].Tables)
		r.commit(notices[0].Audience, event.Record{Op: event.Schema, Shape: r.a, Detail: dropped})
		r.ok(notices[0].Done(r.head().Seq))
		require.Equal(r, "a dropped", sink.took())
		require.Empty(r, r.Notices(gone))
	})
}

func TestASinkHearsThatAHalfSeededTableHasLeftItsName(t *testing.T) {
	simulate(t, func(r *rig) {
		late := &destination{id: "late"}
		r.restart(late)
		r.begin(r.a, "first")
		require.Equal(r, "a schema, a first", late.took())
		renamed := r.shape(1, "renamed")
		r.schema(renamed, &event.Detail{Previous: r.a})
		_, err := r.Continue(nil)
		r.ok(err)

		release := late.stall() // so that the notice is read after the next attempt has begun
		notices := r.Notices(func(shape *event.Shape) bool { return shape.Name == "a" })
		require.Len(r, notices, 1)
		r.commit(notices[0].Audience, event.Record{Op: event.Schema, Shape: r.a, Detail: &event.Detail{Previous: r.a, Dropped: true}})
		r.ok(notices[0].Done(r.head().Seq))
		r.done(r.begin(renamed, "again"))
		release()
		require.Equal(r, "a dropped, renamed schema, renamed truncate, renamed again", late.took())
	})
}

func TestATableThatTakesAHalfSeededOnesNameIsSeededUnderIt(t *testing.T) {
	simulate(t, func(r *rig) {
		late := &destination{id: "late"}
		r.restart(late)
		r.done(r.begin(r.b, "whole"))
		r.begin(r.a, "half")
		late.took()
		successor := r.shape(2, "a")
		r.schema(r.shape(1, "old"), &event.Detail{Previous: r.a})
		r.schema(successor, &event.Detail{Previous: r.b})
		require.Empty(r, late.took(), "a rename would put its rows among the other's")
		require.True(r, r.seed(successor).Truncate)
	})
}

func TestWhatASeedMustDoForEachKindOfSink(t *testing.T) {
	type kind struct{ rows, truncate, atomic bool }
	for name, c := range map[string]struct {
		replica, prefilled, skipsSnapshots bool
		want                               kind
	}{
		"a plain sink":                   {want: kind{rows: true}},
		"one that drops snapshots":       {skipsSnapshots: true},
		"an empty replica":               {replica: true, want: kind{rows: true, truncate: true}},
		"a replica with the user's rows": {replica: true, prefilled: true, want: kind{true, true, true}},
	} {
		simulate(t, func(r *rig) {
			target := (&destination{id: "late", replica: c.replica}).target()
			target.Prefilled = c.prefilled
			target.SkipsSnapshots = c.skipsSnapshots
			r.ok(r.Start([]sinks.Target{target}, sinks.Env{}, true))
			seed := r.seed(r.a)
			require.Equal(r, c.want, kind{seed.Rows, seed.Truncate, seed.Atomic}, name)
		})
	}
}
