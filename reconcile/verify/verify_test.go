package verify_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/reconcile/verify"
	"github.com/pgwake/pgwake/tests/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// pair is two databases that start with the same table t.
type pair struct {
	*testing.T
	source, replica *pgtest.DB
	sides           verify.Sides
	table           verify.Table
	catchUps        int
	// duringCatchUp stands for the stream, and for the source's writers.
	duringCatchUp func()
}

func newPair(t *testing.T, setup string, replicaOptions ...string) *pair {
	server := pgtest.New(t)
	p := &pair{T: t, source: server.Database(t), replica: server.Database(t, replicaOptions...), duringCatchUp: func() {}}
	p.sides = verify.Sides{Source: p.connect(p.source.URL), Replica: p.connect(p.replica.URL), CatchUp: func(context.Context) error {
		p.catchUps++
		p.duringCatchUp()
		return nil
	}}
	for _, conn := range []*pgx.Conn{p.sides.Source, p.sides.Replica} {
		require.NoError(t, conn.PgConn().Exec(t.Context(), setup).Close())
	}
	require.NoError(t, pg.Within(t.Context(), p.sides.Source, pg.Read, func() error {
		tables, err := catalog.Read(t.Context(), p.sides.Source)
		const from = "(select *, xmin from public.t) r"
		p.table = verify.Table{Shape: tables[0].Shape(), SourceFrom: from, ReplicaFrom: from}
		return err
	}))
	return p
}

func (p *pair) connect(url string) *pgx.Conn {
	conn, err := pg.Connect(p.Context(), url, "test")
	require.NoError(p, err)
	p.Cleanup(func() { pg.Close(conn) })
	return conn
}

// verify expects so many missing, extra, different and changing rows.
func (p *pair) verify(counts ...int64) *verify.Report {
	p.Helper()
	report, err := verify.Tables(p.Context(), p.sides, []verify.Table{p.table})
	require.NoError(p, err)
	if got := report.Tables[0]; counts != nil {
		require.Equal(p, counts, []int64{got.Missing, got.Extra, got.Different, got.Changing})
		require.Equal(p, counts[0]+counts[1]+counts[2] > 0, report.Differs())
	}
	return report
}

func numbered(rows int) string {
	return fmt.Sprintf("create table t (id int primary key, v text); insert into t select i, 'v' || i from generate_series(1, %d) i", rows)
}

func text(t *testing.T, report *verify.Report) string {
	var out strings.Builder
	require.NoError(t, report.WriteText(&out))
	return out.String()
}

func TestDifferencesAreNamed(t *testing.T) {
	p := newPair(t, `create table t (digest text, id numeric, j json, at timestamptz, primary key (id, digest));
		insert into t select 'a b', i, 'null', '2027-01-02 03:04Z' from generate_series(1, 20) i`)
	p.replica.Exec("alter database " + p.replica.Name + " set timezone = 'Asia/Tokyo'")
	p.sides.Replica = p.connect(p.replica.URL)
	require.Equal(t, "The replica matches the source: 1 table, 20 rows.\n", text(t, p.verify(0, 0, 0, 0)))
	require.Zero(t, p.catchUps)

	p.replica.Exec(`update t set j = null where id = 10; update t set id = 2.0 where id = 2; insert into t values (e'\x1b[2J', 21)`)
	report := p.verify(1, 2, 1, 0)
	require.Equal(t, `public.t: 1 missing, 2 extra, 1 different
  missing   id=2 digest="a b"
  different id=10 digest="a b"
  extra     id=21 digest="\x1b[2J"
  extra     id=2.0 digest="a b"
The replica differs from the source in 1 of 1 table.
`, text(t, report))
	encoded, err := json.Marshal(report)
	require.NoError(t, err)
	require.JSONEq(t, `{"equal": false, "repaired": false, "tables": [{"schema": "public", "table": "t", "source_rows": 20, "replica_rows": 21,
		"missing": 1, "extra": 2, "different": 1, "changing": 0, "not_compared": [], "partial": false, "overflow": false, "key_columns": ["id", "digest"],
		"keys": [["2", "a b"], ["10", "a b"], ["21", "\u001b[2J"], ["2.0", "a b"]], "kinds": ["missing", "different", "extra", "extra"]}]}`, string(encoded))
}

func TestLittleCrossesTheNetwork(t *testing.T) {
	p := newPair(t, numbered(200_000))
	proxy := pgtest.NewProxy(t, p.source.Server.Addr())
	p.sides.Source = p.connect(p.source.Via(proxy.Addr()))
	p.replica.Exec("update t set v = '' where id % 2000 = 0")
	report := p.verify(0, 0, 100, 0)
	require.Len(t, report.Tables[0].Keys, 100)
	require.Contains(t, text(t, report), "TableReport.Keys lists 90 more keys")
	sent, received := proxy.Bytes()
	require.Less(t, sent+received, int64(300_000))

	p.replica.Exec("truncate t")
	table := p.verify().Tables[0]
	require.True(t, table.Overflow && table.Partial)
	require.Len(t, table.Keys, verify.MaxKeys)
	require.Greater(t, table.Missing, int64(verify.MaxKeys))
}

func TestKeylessTablesAreMultisets(t *testing.T) {
	p := newPair(t, "create table t (n int, j json); insert into t select nullif(i % 3, 0), '{}' from generate_series(1, 30000) i")
	require.False(t, p.verify(0, 0, 0, 0).Tables[0].Overflow)
	p.replica.Exec("delete from t where ctid in ('(0,3)', '(0,6)'); insert into t values (1, '{}')")
	table := p.verify(2, 1, 0, 0).Tables[0]
	require.True(t, table.Overflow)
	require.Empty(t, table.Keys)

	p = newPair(t, "create table t (); insert into t default values")
	p.source.Exec("insert into t default values")
	p.verify(1, 0, 0, 0)
}

func TestMaskedColumnsAndFilteredRowsAreSkipped(t *testing.T) {
	p := newPair(t, numbered(10))
	p.replica.Exec("update t set v = 'masked'; delete from t where id > 5")
	p.table.Shape.Columns[1].Mask = "redact"
	p.table.SourceFrom = "(select *, xmin from public.t where id <= 5) r"
	p.verify(0, 0, 0, 0)

	p = newPair(t, numbered(10))
	p.replica.Exec("update t set id = -id; delete from t where id = -1")
	p.table.Shape.Columns[0].Mask = "hash"
	require.True(t, p.verify(1, 0, 0, 0).Tables[0].Overflow)
}

func TestEncodingsMayDiffer(t *testing.T) {
	p := newPair(t, "create table t (id text primary key, v text); insert into t values ('é', 'ü'), ('ñ', 'ü')", "ENCODING 'LATIN1'")
	p.verify(0, 0, 0, 0)
	p.replica.Exec("delete from t where ascii(id) = 233")
	require.Equal(t, [][]string{{"é"}}, p.verify(1, 0, 0, 0).Tables[0].Keys)
}

func TestLagIsNoDifference(t *testing.T) {
	p := newPair(t, numbered(100))
	const lag = "update t set v = 'new' where id < 50; delete from t where id = 60; insert into t values (0) on conflict do nothing"
	p.source.Exec(lag)
	p.replica.Exec("update t set v = 'wrong' where id = 70")
	p.duringCatchUp = func() { p.replica.Exec(lag) }
	require.Equal(t, [][]string{{"70"}}, p.verify(0, 0, 1, 0).Tables[0].Keys)
}

func TestRowsThatNeverHoldStillAreCountedApart(t *testing.T) {
	p := newPair(t, numbered(10))
	p.source.Exec("update t set v = 'a' where id = 1")
	p.replica.Exec("insert into t values (11)")
	// Row 1 is back at its old value each time, and row 11 is gone again.
	p.duringCatchUp = func() {
		p.source.Exec("update t set v = 'b' where id = 1; insert into t values (11)")
		p.replica.Exec("update t set v = 'b' where id = 1; delete from t where id = 11; insert into t values (11)")
		p.source.Exec("update t set v = 'a' where id = 1; delete from t where id = 11")
	}
	require.Contains(t, text(t, p.verify(0, 0, 0, 2)), "public.t: 2 rows changed too often")
}

func TestFailuresAreNotVerdicts(t *testing.T) {
	p := newPair(t, numbered(10))
	p.replica.Exec("delete from t")
	down := errors.New("the sink is down")
	p.sides.CatchUp = func(context.Context) error { return down }
	_, err := verify.Tables(t.Context(), p.sides, []verify.Table{p.table})
	require.ErrorIs(t, err, down)

	p.replica.Exec("drop table t")
	_, err = verify.Tables(t.Context(), p.sides, []verify.Table{p.table})
	require.ErrorContains(t, err, "verifying public.t: on the replica")
}
