package pg_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/tests/pgtest"
)

// A stream ends a session that holds its lock if that session is its own. Two
// streams in one process, even of one name, must not take each other's for that.
func TestAnOwnerKnowsOnlyItsOwnSessions(t *testing.T) {
	db := pgtest.New(t).Database(t)
	session := func(owner pg.Owner) string {
		conn, err := owner.Connect(t.Context(), db.URL, strings.Repeat("long_name", 9))
		require.NoError(t, err)
		t.Cleanup(func() { pg.Close(conn) })
		return db.Strings("select application_name from pg_stat_activity where pid = $1", conn.PgConn().PID())[0]
	}
	one, other := pg.NewOwner(), pg.NewOwner()
	first, second, others := session(one), session(one), session(other)
	require.True(t, one.Owns(first))
	require.True(t, one.Owns(second))
	require.NotEqual(t, first, second, "the watchdog finds a session by its name")
	require.False(t, one.Owns(others))
	require.False(t, other.Owns(first))
}

func TestErrorsLoseTheValuesThatTheyQuote(t *testing.T) {
	db := pgtest.New(t).Database(t)
	db.Exec(`create table t as select 'secret' v;
		create function complain(v text) returns int language plpgsql as $$ begin raise '%', v using errcode = '53000'; end $$`)
	for query, want := range map[string]string{
		"select v::int from t":       "invalid input syntax for type integer (SQLSTATE 22P02)",
		"select v::regclass from t":  "may quote a row (SQLSTATE 42P01)",
		"select complain(v) from t":  "may quote a row (SQLSTATE 53000)",
		"select misspelt from t":     `column "misspelt" does not exist`,
		"select * from pg_authid, t": "permission denied for table pg_authid",
	} {
		err := pg.WithoutValues(db.Try(query))
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "secret")
	}
}

func TestWhichErrorsAreTransient(t *testing.T) {
	db := pgtest.New(t).Database(t)
	for code, transient := range map[string]bool{"08006": true, "40001": true, "57P01": true, "55P03": true, "55000": false, "42501": false} {
		err := db.Try(fmt.Sprintf("do $$ begin raise sqlstate '%s'; end $$", code))
		require.Equal(t, transient, pg.Transient(err), code)
	}
	require.True(t, pg.Transient(io.ErrUnexpectedEOF))
	require.False(t, pg.Transient(nil))
}
