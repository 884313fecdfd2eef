package pipeline_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/sinks/postgres/internal/pipeline"
	"github.com/pgwake/pgwake/tests/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func begin(t *testing.T) (*pipeline.Conn, *pgtest.DB) {
	db := pgtest.New(t).Database(t)
	db.Exec("create table t (id int primary key)")
	conn, err := pg.Connect(t.Context(), db.URL, "test")
	require.NoError(t, err)
	t.Cleanup(func() { pg.Close(conn) })
	c := &pipeline.Conn{Raw: conn}
	c.Begin(t.Context())
	c.Exec(t.Context(), "insert into public.t values (1)")
	return c, db
}

func TestNothingCommitsAfterARefusal(t *testing.T) {
	c, db := begin(t)
	c.Refuse("first")
	c.Refuse("second")
	require.NoError(t, c.Try(t.Context(), "select 1", pipeline.AnyCode))
	require.False(t, pipeline.Ask[bool](t.Context(), c, "select to_json(true)"))
	c.Exec(t.Context(), "commit")
	require.EqualError(t, c.Err(), "first")
	require.Empty(t, db.Strings("table t"))
}

func TestAnAttemptForgivesOnlyItsOwnErrors(t *testing.T) {
	c, _ := begin(t)
	const again = "insert into public.t values (1)"
	require.Error(t, c.Try(t.Context(), again, pipeline.UniqueViolation))
	require.Equal(t, 1, pipeline.Ask[int](t.Context(), c, "select to_json(count(*)) from public.t"))

	c.About = "earlier"
	c.Queue(again)
	c.About = "later"
	require.NoError(t, c.Try(t.Context(), "select 1", pipeline.UniqueViolation))
	require.ErrorContains(t, c.Err(), "earlier: ")
}
