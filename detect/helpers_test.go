package detect

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/tests/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const orders = "CREATE TABLE orders (id int PRIMARY KEY, note text);"

// probe reads every table as db's role and probes for them.
func probe(t *testing.T, db *pgtest.DB, plugin string) *Facts {
	t.Helper()
	ctx := t.Context()
	conn, err := pg.Connect(ctx, db.URL, "test")
	require.NoError(t, err)
	defer conn.Close(ctx)
	var tables []*catalog.Table
	require.NoError(t, pg.Within(ctx, conn, pg.Read, func() (err error) {
		tables, err = catalog.Read(ctx, conn)
		return err
	}))
	facts, err := Probe(ctx, conn, Request{Source: db.URL, Name: "default", Plugin: plugin, Tables: tables})
	require.NoError(t, err)
	return facts
}

func decide(t *testing.T, db *pgtest.DB) *Report {
	t.Helper()
	return Decide(probe(t, db, ""))
}

func table(t *testing.T, f *Facts, name string) *catalog.Table {
	t.Helper()
	i := slices.IndexFunc(f.Tables, func(table *catalog.Table) bool { return table.Name == name })
	require.GreaterOrEqual(t, i, 0, "no table %s", name)
	return f.Tables[i]
}

// apply runs a script as a DBA would.
func apply(t *testing.T, db *pgtest.DB, script string) {
	t.Helper()
	psql := exec.Command(db.Server.Bin("psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1", db.AdminURL)
	psql.Env = []string{"PGCLIENTENCODING=UTF8"}
	psql.Stdin = strings.NewReader(script)
	output, err := psql.CombinedOutput()
	require.NoError(t, err, "%s\n%s", script, output)
}

// requireBlocked requires one blocker for each text, in order.
func requireBlocked(t *testing.T, r *Report, mode event.Mode, texts ...string) {
	t.Helper()
	blockers := r.Blockers(mode)
	require.Len(t, blockers, len(texts), "%+v", blockers)
	for i, text := range texts {
		require.Contains(t, blockers[i].Error(), text)
	}
}

// requireReason requires a blocker that holds the text, or none if it is empty.
func requireReason(t *testing.T, b *Blocker, text string) {
	t.Helper()
	if text == "" {
		require.Nil(t, b)
		return
	}
	require.NotNil(t, b, "expected: %s", text)
	require.Contains(t, b.Error(), text)
}
