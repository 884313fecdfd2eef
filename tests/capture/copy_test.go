package capture_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/rig"
)

// gate holds pgwake up at one row of t, by a filter that every row passes.
type gate struct {
	r    *rig.Rig
	exec func(string)
}

func newGate(r *rig.Rig, id int) gate {
	r.Exec(fmt.Sprintf(`create function gate(id int) returns bool language sql
		as 'select case when id = %d then pg_advisory_xact_lock_shared(1)::text is not null else true end'`, id))
	r.Flags = []string{"--filter", "t:public.gate(id)"}
	g := gate{r, session(r)}
	g.exec("select pg_advisory_lock(1)")
	return g
}

func (g gate) awaitArrival() {
	g.r.Await("select exists (select from pg_locks where locktype = 'advisory' and objid = 1 and not granted)")
}

func (g gate) open() { g.exec("select pg_advisory_unlock(1)") }

// largeRows, a page each, make a table of 36 MB, which is copied in two ranges.
const largeRows = 4600

func createLarge(r *rig.Rig, key string) {
	r.Exec(fmt.Sprintf(`create table t (id int %s, v text) with (fillfactor = 10, autovacuum_enabled = off);
		insert into t select n, repeat('x', 500) from generate_series(1, %d) n`, key, largeRows))
}

func TestKillInTheMiddleOfALargeFirstCopy(t *testing.T) {
	for name, key := range map[string]string{"keyed": "primary key", "keyless": ""} {
		t.Run(name, func(t *testing.T) {
			modes := rig.Modes
			if key == "" { // the copy is the same in every mode
				modes = []event.Mode{event.Trigger}
			}
			rig.In(t, modes, func(t *testing.T, r *rig.Rig) {
				createLarge(r, key)
				g := newGate(r, 4400)
				sync := r.Start(r.Capture("sync")...)
				g.awaitArrival()
				var events rig.Events
				if r.Server.Version >= 14 { // before, a copy is one range
					events = r.AwaitEvents(4096)
				}
				sync.Kill()
				g.open()

				// On both sides of the point that the copy had reached.
				r.Exec("update t set v = 'new' where id in (1, 4500); delete from t where id in (2, 4501); insert into t values (0, '')")
				events = append(events, r.Sync()...)
				r.RequireInSync("t")
				times := map[string]int{}
				for _, e := range events.Of(event.Snapshot) {
					times[rig.JSON(e.After)]++
					require.Equal(t, 1, times[rig.JSON(e.After)], "row %s was copied twice", e.After["id"])
				}
				require.Empty(t, events.Of(event.Truncate))

				r.Exec("delete from t where id = 3")
				require.Len(t, r.Sync().Of(event.Delete), 1)
			})
		})
	}
}

func TestVacuumFullInTheMiddleOfAFirstCopy(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		createLarge(r, "primary key")
		// The rewrite will pack the rows not yet copied into the pages that are.
		r.Exec("alter table t set (fillfactor = 100)")
		g := newGate(r, 2000)
		sync := r.Start(r.Capture("sync")...)
		g.awaitArrival()
		vacuumed := make(chan error, 1)
		go func() { vacuumed <- r.Try("vacuum full t") }()
		r.Await("select exists (select from pg_locks where relation = 't'::regclass and not granted)")
		g.open()
		require.NoError(t, <-vacuumed)
		require.Zero(t, sync.Wait().Status)
		require.Equal(t, numbered("snapshot t %d", 1, largeRows), r.NewEvents().Brief())
	})
}

func TestKillInTheMiddleOfOneCopyStatement(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		const rows = 10000
		r.Exec(createT)
		g := newGate(r, rows-1)
		r.Sync()
		lines := strings.Join(numbered("%d\t"+strings.Repeat("x", 1000)+"\n", 1, rows), "")
		_, err := r.Connect().PgConn().CopyFrom(t.Context(), strings.NewReader(lines), "copy t from stdin")
		require.NoError(t, err)

		sync := r.Start(r.Capture("sync")...)
		g.awaitArrival()
		events := r.AwaitEvents(1)
		sync.Kill()
		g.open()
		require.Equal(t, numbered("insert t %d", 1, rows), append(events, r.Sync()...).Brief())
		requireNoGap(r)
	})
}
