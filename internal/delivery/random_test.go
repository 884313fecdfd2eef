package delivery

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/store"
)

// The source's table a has the rows 1 to n. Whatever befalls its seeds, a replica only ever
// commits such a run, never a shorter one than before, and both sinks end with all of it.
func TestRandomSeedsLoseAndRepeatNothing(t *testing.T) {
	for n := range uint64(30) {
		simulate(t, func(r *rig) {
			random := rand.New(rand.NewPCG(n, 0))
			destinations := []*destination{{id: "replica", replica: true}, {id: "file"}}
			r.SetLimits(1<<30, 0)
			r.admit(destinations...)
			var rows int
			sent := map[store.Audience]int{}
			advance := func() {
				tables := map[store.Audience]uint32{}
				for audience := range sent {
					tables[audience] = 1
				}
				waiting, err := r.Continue(tables)
				r.ok(err)
				for _, seed := range r.Seeds(r.a) {
					switch {
					case !seed.Ready:
					case !waiting[seed.Audience]:
						sent[seed.Audience] = 0
						r.announce(&seed, r.a)
					case sent[seed.Audience] < rows:
						sent[seed.Audience]++
						r.commit(seed.Audience, row(r.a, strconv.Itoa(sent[seed.Audience]), 0))
					default:
						r.done(&seed)
					}
				}
			}
			for range 300 {
				sink := destinations[random.IntN(2)]
				switch step := random.IntN(100); {
				case step < 5:
					rows++
					r.insert(r.a, strconv.Itoa(rows))
				case step < 10:
					r.insert(r.b, "other")
				case step < 14:
					r.ok(r.Reseed(sink.id, 1))
				case step < 15:
					r.cancel()
				case step < 17:
					r.restart(destinations...)
				case step < 19:
					sink.fail(errDown)
				case step < 27:
					sink.fail(nil)
					r.pass(5 * time.Second)
				default:
					advance()
				}
			}
			for _, sink := range destinations {
				sink.fail(nil)
			}
			r.pass(time.Minute)
			for len(r.Seeds(r.a)) > 0 {
				advance()
			}
			r.ok(r.Drain(r.Context(), "", 0))
			r.Stop()
			for _, sink := range destinations {
				require.Equal(r, rows, replay(r.T, sink), "%s, history %d", sink.id, n)
			}
		})
	}
}

// replay returns how many rows of table a a sink has.
func replay(t *testing.T, sink *destination) (rows int) {
	for _, commit := range sink.commits {
		before := rows
		for _, event := range commit {
			if event == "a truncate" {
				rows = 0
			} else if id, err := strconv.Atoi(strings.TrimPrefix(event, "a ")); err == nil {
				rows++
				require.Equal(t, rows, id, "%s: %v", sink.id, sink.commits)
			}
		}
		require.False(t, sink.replica && rows < before, "a half-filled table in %v", commit)
	}
	return rows
}
