// Package withholding_test checks, through the binary, that what a stream
// withholds stays withheld: through forgotten flags, migrations and errors.
package withholding_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/tests/pgtest"
	"github.com/pgwake/pgwake/tests/rig"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// secret is in every value that must not get out.
const secret = "Zq7Secret"

// stream has a Postgres sink beside its file.
type stream struct {
	*rig.Rig
	replica *pgtest.DB
}

func newStream(r *rig.Rig) stream {
	replica := r.Server.Database(r.T)
	r.Flags = []string{"--sink", replica.URL, "--retry-for", "1s"}
	r.Env = []string{"PGWAKE_MASK_KEY=a long random text"}
	return stream{r, replica}
}

func eachMode(t *testing.T, test func(t *testing.T, s stream)) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) { test(t, newStream(r)) })
}

// sync runs one that must succeed and leak nothing, and returns its log.
func (s stream) sync(flags ...string) string {
	s.T.Helper()
	log := s.Must(s.Capture("sync", flags...)...).Stderr
	s.NewEvents()
	s.requireNoLeak(log)
	return log
}

// refused runs a sync that must exit 1, say all of complaints and leak nothing.
func (s stream) refused(flags []string, complaints ...string) {
	s.T.Helper()
	result := s.Pgwake(s.Capture("sync", flags...)...)
	require.Equal(s.T, 1, result.Status, "%v: %s", flags, result.Stderr)
	for _, complaint := range complaints {
		require.Contains(s.T, result.Stderr, complaint)
	}
	s.requireNoLeak(result.Stderr)
}

func (s stream) requireNoLeak(log string) {
	s.T.Helper()
	require.NotContains(s.T, log, secret)
	if events, err := os.ReadFile(s.File()); !os.IsNotExist(err) {
		require.NoError(s.T, err)
		require.NotContains(s.T, string(events), secret)
	}
	require.NotContains(s.T, s.replicaText(), secret)
}

func (s stream) replicaText() string {
	var text strings.Builder
	for _, table := range s.replica.Strings("select oid::regclass from pg_class where relkind = 'r' and oid >= 16384") {
		text.WriteString(strings.Join(s.replica.Strings("select r::text from "+table+" r"), "\n"))
	}
	return text.String()
}

// rows requires that a replay of the events, and the replica, have just these rows of a table.
func (s stream) rows(table string, want ...string) {
	s.T.Helper()
	slices.Sort(want)
	require.Equal(s.T, want, s.Replayed("public."+table), table)
	held := s.replica.Strings("select to_json(r) from " + table + " r")
	require.Len(s.T, held, len(want), table)
	slices.Sort(held)
	for i := range held {
		require.JSONEq(s.T, want[i], held[i], table)
	}
}
