package pgtest

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMain(m *testing.M) { Main(m) }

func TestServerIsEmptiedAndReused(t *testing.T) {
	var port int
	t.Run("first", func(t *testing.T) {
		db := New(t, "work_mem=5MB").Database(t)
		port = db.Server.Port
		require.Equal(t, []string{"f t"}, db.Strings("SELECT concat_ws(' ', rolsuper, rolreplication) FROM pg_roles WHERE rolname = user"))
		db.Exec("SELECT pg_create_logical_replication_slot('left', 'pgoutput')")
		db.NewRole().Connect()
	})
	t.Run("second", func(t *testing.T) {
		db := New(t, "work_mem=5MB").Database(t)
		require.Equal(t, port, db.Server.Port)
		require.Empty(t, db.Strings("SELECT slot_name FROM pg_replication_slots"))
		require.Equal(t, []string{db.Role}, db.Strings("SELECT rolname FROM pg_roles WHERE oid >= $1", 16384))
		db.Admin("ALTER SYSTEM SET work_mem = '6MB'")
	})
	t.Run("after ALTER SYSTEM", func(t *testing.T) {
		require.NotEqual(t, port, New(t, "work_mem=5MB").Port)
	})
}
