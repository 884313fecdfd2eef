package faults_test

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/rig"
)

// tour passes through all six moves.
var tour = []event.Mode{event.Logical, event.Trigger, event.Xmin, event.Logical, event.Xmin, event.Trigger, event.Logical}

func migrate(to event.Mode) []string { return []string{"migrate", "--to", string(to)} }

// counter raises row 1 by one in each transaction, and inserts a row for each value.
type counter struct {
	t     *testing.T
	value atomic.Int64
	stop  func()
}

func startCounter(r *rig.Rig) *counter {
	c, conn, ended := &counter{t: r.T}, r.Connect(), make(chan error, 1)
	ctx, cancel := context.WithCancel(r.T.Context())
	go func() {
		var err error
		for pace := time.Tick(10 * time.Millisecond); ctx.Err() == nil && err == nil; <-pace {
			n := c.value.Load() + 1
			_, err = conn.Exec(r.T.Context(), fmt.Sprintf("update t set v = %d where id = 1; insert into t select least(min(id), 0) - 1, %[1]d from t", n))
			c.value.Store(n)
		}
		ended <- err
	}()
	c.stop = func() {
		cancel()
		require.NoError(r.T, <-ended, "the application's write failed")
	}
	return c
}

func (c *counter) advance() {
	goal := c.value.Load() + 5
	rig.Until(c.t, "more writes", func() bool { return c.value.Load() >= goal })
}

// require checks that events hold every insert once and the counter's values in
// order, with every one of them unless a poll may have folded some.
func (c *counter) require(events rig.Events, after uint64, everyValue bool) {
	c.t.Helper()
	var inserts, last int64
	for _, e := range events {
		require.Greater(c.t, e.Seq, after)
		after = e.Seq
		if e.Op == event.Insert {
			inserts++
			continue
		}
		require.Equal(c.t, event.Update, e.Op)
		text, _ := strconv.Unquote(string(e.After["v"]))
		value, err := strconv.ParseInt(text, 10, 64)
		require.NoError(c.t, err)
		require.Greater(c.t, value, last, "a repeat")
		if everyValue {
			require.Equal(c.t, last+1, value, "a version is missing")
		}
		last = value
	}
	require.Equal(c.t, c.value.Load(), inserts)
	require.Equal(c.t, c.value.Load(), last)
}

func TestEachMoveUnderWrites(t *testing.T) {
	t.Parallel()
	for _, state := range []string{"running", "stopped"} {
		t.Run(state, func(t *testing.T) {
			r := alone(t, tour[0])
			events := r.Seed(table)
			r.Mode = ""
			for i, to := range tour[1:] {
				from, seq := tour[i], events[len(events)-1].Seq
				t.Logf("from %s to %s", from, to)
				var stream *rig.Process
				if state == "running" {
					stream = follow(r)
				}
				writes := startCounter(r)
				writes.advance()
				r.Must(migrate(to)...)
				require.Equal(t, objectsOf[to], objects(r.DB))
				writes.advance()
				writes.stop()
				if stream != nil {
					require.NotContains(t, stream.Stop().Stderr, "reconnecting")
				}
				events = r.Sync()
				writes.require(events, seq, from != event.Xmin && to != event.Xmin)
				require.Equal(t, to, *events[len(events)-1].Source.Mode)
			}
			require.True(t, r.Status().Pinned)
			requireSound(r, event.Logical)
		})
	}
}

func TestModeFlagMovesAfterReadingTheOldMode(t *testing.T) {
	r := alone(t, tour[0])
	r.Seed(table)
	for i, to := range tour[1:] {
		r.Exec("update t set v = $1 where id = 1", fmt.Sprint("b", i))
		r.Exec("update t set v = $1 where id = 1", fmt.Sprint("c", i))
		want := []string{fmt.Sprint("update 1=b", i), fmt.Sprint("update 1=c", i)}
		if r.Mode == event.Xmin {
			want = want[1:]
		}
		r.Mode = to
		requireSync(r, want)
		require.Equal(t, objectsOf[to], objects(r.DB))
	}
	requireGaps(r)
}

// The connection is cut as the source carries out each step, so that pgwake ends
// with the step done and no record of it.
func TestMoveCutShortAtEachStepIsFinishedOrUndone(t *testing.T) {
	t.Parallel()
	makes := map[event.Mode][]string{
		event.Logical: {"create publication", "pg_create_logical_replication_slot('pgwake_default", "alter publication"},
		event.Trigger: {"create table if not exists", "create trigger"},
	}
	drops := map[event.Mode][]string{
		event.Logical: {"pg_drop_replication_slot($1)", "drop publication"},
		event.Trigger: {"() cascade", "drop table if exists"},
	}
	for from, to := range map[event.Mode]event.Mode{event.Logical: event.Trigger, event.Trigger: event.Logical} {
		t.Run(fmt.Sprintf("%s to %s", from, to), func(t *testing.T) {
			r := alone(t, from)
			proxy := throughProxy(r)
			r.Seed(table)
			r.Mode = ""
			for i, step := range append(makes[to], drops[from]...) {
				r.Must(migrate(from)...)
				r.Exec("update t set v = $1 where id = 1", fmt.Sprint("b", i))
				proxy.CutAfter(step)
				result := r.Pgwake(migrate(to)...)
				require.Regexp(t, "EOF|closed|reset", result.Stderr, step)
				r.Exec("update t set v = $1 where id = 1", fmt.Sprint("c", i))
				r.Exec("update t set v = $1 where id = 1", fmt.Sprint("d", i))
				requireSync(r, []string{fmt.Sprint("update 1=b", i), fmt.Sprint("update 1=c", i), fmt.Sprint("update 1=d", i)})
				require.Equal(t, objectsOf[r.Status().Mode], objects(r.DB), step)
			}
			requireSound(r, to)
		})
	}
}

func TestMoveKilledWhileItWaitsIsFinishedOrUndone(t *testing.T) {
	t.Parallel()
	for _, next := range feeds {
		t.Run("then "+string(next), func(t *testing.T) {
			r := alone(t, event.Trigger)
			r.Seed(table)
			_, commit := openWrite(r, "update t set v = 'b' where id = 3")
			move := r.Start(migrate(event.Logical)...)
			r.Await("select exists (select from pg_replication_slots where database = current_database() and not temporary)")
			move.Kill()
			commit()
			change(r.DB)
			if r.Mode = ""; next == event.Trigger {
				r.Mode = next
			}
			requireSync(r, append([]string{"update 3=b"}, everyVersion...))
			require.Equal(t, objectsOf[next], objects(r.DB))
			requireSound(r, next)
		})
	}
}

func TestMoveHeldUpNamesThePidAndChangesNothing(t *testing.T) {
	rig.In(t, feeds, func(t *testing.T, r *rig.Rig) {
		from, to := r.Mode, map[event.Mode]event.Mode{event.Logical: event.Trigger, event.Trigger: event.Logical}[r.Mode]
		r.Seed(table)
		r.Mode = ""
		stream := follow(r)
		pid, commit := openWrite(r, "update t set v = 'b' where id = 3")
		requireRefusal(r, migrate(to), pid)
		require.Equal(t, objectsOf[from], objects(r.DB))
		commit()
		requireEvents(r, "update 3=b")
		stream.Stop()
		requireSound(r, from)
	})
}

func TestMoveToAnImpossibleModeIsRefused(t *testing.T) {
	r := alone(t, event.Trigger, "wal_level=replica")
	r.Seed(table)
	r.Mode = ""
	requireRefusal(r, migrate(event.Logical), "wal_level")
	requireSound(r, event.Trigger)
}
