package catalog_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/tests/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestRead(t *testing.T) {
	db := pgtest.New(t).Database(t)
	db.Exec(`create type mood as enum ('sad', 'glad');
		create table a (note text, id int not null, m mood[], twice int generated always as (id * 2) stored, unique (id) include (note));
		alter table a add five int default 5;
		create table p (id int primary key deferrable, v text) partition by range (id);
		create table p1 (v text, id int not null);
		alter table p attach partition p1 default`)
	conn := db.Connect()
	require.NoError(t, pg.Begin(t.Context(), conn, pg.Read))
	tables, err := catalog.Read(t.Context(), conn)
	require.NoError(t, err)
	require.Len(t, tables, 2)

	a, p := tables[0], tables[1]
	require.Equal(t, []int16{2}, a.Key)
	require.Empty(t, a.Leaves[0].Identity)
	require.Equal(t, event.Array, a.Columns[2].Type.Kind)
	require.Equal(t, "glad", a.Columns[2].Type.Elem.Labels[1].Name)
	require.Equal(t, "(id * 2)", a.Columns[3].Generated)
	require.Equal(t, "{5}", *a.Columns[4].Missing)
	require.True(t, p.KeyDeferrable)
	require.Equal(t, []string{"v", "id"}, p.Leaves[0].Columns)

	var stamp string
	require.NoError(t, conn.QueryRow(t.Context(), "select "+catalog.TableFingerprintSQL(fmt.Sprint(p.OID), true)).Scan(&stamp))
	require.Equal(t, p.Fingerprint, stamp)
}

func TestATypeThatIsAlteredDuringAReadIsNoticed(t *testing.T) {
	db := pgtest.New(t).Database(t)
	db.Exec("create type mood as enum ('a'); create type pair as (n int); create table t (m mood[], p pair)")
	conn, writer := db.Connect(), db.Connect()
	read := func(meanwhile string) error {
		return pg.Within(t.Context(), conn, pg.Read, func() error {
			_, err := writer.Exec(t.Context(), meanwhile)
			require.NoError(t, err)
			_, err = catalog.Read(t.Context(), conn)
			return err
		}, "select 1")
	}
	for _, harmless := range []string{"create table other ()", "begin; alter type mood rename to x", "rollback"} {
		require.NoError(t, read(harmless), harmless)
	}
	for _, ddl := range []string{"alter type mood rename value 'a' to 'b'", "alter type pair rename attribute n to m", "drop type mood cascade"} {
		require.ErrorIs(t, read(ddl), catalog.ErrAltered, ddl)
		require.NoError(t, read("select"))
	}
}
