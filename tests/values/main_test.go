// Package values_test checks that every kind of value and table arrives right,
// in JSON and at a replica, in all three modes and by every route.
package values_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/tests/pgtest"
	"github.com/pgwake/pgwake/tests/rig"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// mirror is a stream that has a Postgres sink beside its file.
type mirror struct {
	*rig.Rig
	replica *pgtest.DB
}

// newMirror adds a replica, made with these options of CREATE DATABASE.
func newMirror(r *rig.Rig, options ...string) mirror {
	replica := r.Server.Database(r.T, options...)
	r.Flags = append(r.Flags, "--sink", replica.URL, "--retry-for", "1s")
	return mirror{r, replica}
}

func eachMode(t *testing.T, test func(t *testing.T, m mirror)) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) { test(t, newMirror(r)) })
}

// prepare runs SQL as the superuser at both ends.
func (m mirror) prepare(sql string) {
	m.Admin(sql)
	m.replica.Admin(sql)
}

// requireExact requires that both ends print the same rows for these relations.
func (m mirror) requireExact(relations ...string) {
	m.T.Helper()
	for _, relation := range relations {
		// As bytes, since SQL_ASCII text may not be sent to a UTF-8 client.
		query := `select encode(convert_to(textin(record_out(pgwake_row.*)), 'SQL_ASCII'), 'escape') collate "C" from ` + relation + " pgwake_row order by 1"
		require.Equal(m.T, m.Strings(query), m.replica.Strings(query), relation)
	}
}

// step runs SQL and a sync, which must give these events in any order, as Brief spells them.
func (m mirror) step(sql string, want ...string) {
	m.T.Helper()
	m.Exec(sql)
	require.ElementsMatch(m.T, want, m.Sync().Brief(), sql)
}

// requireCarried requires that the mode itself gave the tables' changes: no poll or repair stood in for it.
func (m mirror) requireCarried(tables ...string) {
	m.T.Helper()
	status := m.Status()
	require.Empty(m.T, status.Gaps)
	methods := m.Methods()
	for _, table := range tables {
		require.Equal(m.T, string(m.Mode), methods["public."+table], table)
	}
}
