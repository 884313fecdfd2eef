// Package replica_test checks, through the binary and in all three modes, that
// a Postgres sink stays equal to its source. Equality is judged by plain SQL.
package replica_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/pgtest"
	"github.com/pgwake/pgwake/tests/rig"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// pair is a stream with a file sink and a Postgres sink named replica.
type pair struct {
	*rig.Rig
	replica *pgtest.DB
	sink    string
}

// newPair takes the sink's options, as in "#indexes".
func newPair(r *rig.Rig, options string) *pair {
	p := &pair{Rig: r, replica: r.Server.Database(r.T)}
	p.sink = "replica=" + p.replica.URL + options
	r.Flags = append(r.Flags, "--sink", p.sink, "--retry-for", "5s")
	return p
}

func eachMode(t *testing.T, test func(t *testing.T, p *pair)) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) { test(t, newPair(r, "")) })
}

// contents gives a table's columns and rows, in an order of their own.
func contents(db *pgtest.DB, table string) []string {
	return db.Strings(fmt.Sprintf(`select line from (
		select format('column %%s %%s', attname, format_type(atttypid, atttypmod)) from pg_attribute
			where attrelid = '%[1]s'::regclass and attnum > 0 and not attisdropped
		union all select to_jsonb(x.*)::text from %[1]s x) lines(line) order by line collate "C"`, table))
}

func (p *pair) requireEqual(t *testing.T, tables ...string) {
	t.Helper()
	for _, table := range tables {
		require.Equal(t, contents(p.DB, table), contents(p.replica, table), table)
	}
}

// syncAlone syncs to the replica only, and returns the log.
func (p *pair) syncAlone(flags ...string) string {
	p.T.Helper()
	return p.Must(slices.Concat([]string{"sync", "--sink", p.sink, "--retry-for", "5s", "--mode", string(p.Mode)}, flags)...).Stderr
}

// The table beat lets a test know how far a running stream has got. It is
// unlogged so that logical mode polls it, after a look at the catalog.
const beatTable = "create unlogged table beat (id int primary key, n int); insert into beat values (1, 0);"

// settle waits until a running stream has delivered everything to both sinks,
// and returns the file's new events. A poll may read beat before another table,
// so it takes two beats.
func (p *pair) settle() (events rig.Events) {
	p.T.Helper()
	for range 2 {
		n := p.Strings("update beat set n = n + 1 returning n")[0]
		rig.Until(p.T, "a beat in the file", func() bool {
			events = append(events, p.NewEvents()...)
			return slices.Equal(p.Replayed("public.beat"), []string{`{"id":1,"n":` + n + `}`})
		})
		p.replica.Await("select to_regclass('beat') is not null")
		p.replica.Await("select exists (select from beat where n = " + n + ")")
	}
	return events
}

// runningAndStopped runs test on a stream that is stopped, and on one that is
// running. catchUp delivers all that is committed, and returns the new events.
func runningAndStopped(t *testing.T, setup string, test func(t *testing.T, p *pair, catchUp func() rig.Events)) {
	runningAndStoppedWith(t, func(*pair) {}, setup, test)
}

// runningAndStoppedWith calls prepare before the first copy.
func runningAndStoppedWith(t *testing.T, prepare func(*pair), setup string, test func(t *testing.T, p *pair, catchUp func() rig.Events)) {
	t.Parallel()
	t.Run("sync", func(t *testing.T) {
		eachMode(t, func(t *testing.T, p *pair) {
			prepare(p)
			p.Seed(setup)
			test(t, p, func() rig.Events { return p.Sync() })
		})
	})
	t.Run("run", func(t *testing.T) {
		eachMode(t, func(t *testing.T, p *pair) {
			prepare(p)
			p.Seed(beatTable + setup)
			process := p.Run()
			p.settle()
			test(t, p, func() rig.Events {
				return slices.DeleteFunc(p.settle(), func(e event.Event) bool { return e.Table == "beat" })
			})
			require.NotContains(t, process.Stop().Stderr, "sink failed")
		})
	})
}
