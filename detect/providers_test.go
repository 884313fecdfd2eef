package detect

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/tests/pgtest"
)

// No managed service is reachable from the tests, so each one's marker is
// planted in a plain server.
func TestProviderWording(t *testing.T) {
	setting := func(name string) string { return "ALTER DATABASE $db SET " + name + " = '';" }
	const aurora = "CREATE FUNCTION aurora_version() RETURNS text LANGUAGE sql AS 'SELECT ''16.4''';"
	cases := []struct{ name, plant, enable, grant, direct string }{
		{"", "SELECT", "ALTER SYSTEM SET wal_level = logical; then restart", "ALTER ROLE", "straight to Postgres"},
		{"Amazon RDS", setting("rds.extensions"), "aws rds modify-db-parameter-group --db-parameter-group-name", "GRANT rds_replication", "instance's own"},
		{"Amazon Aurora", setting("rds.extensions") + aurora, "modify-db-cluster-parameter-group --db-cluster-parameter-group-name", "GRANT rds_replication", "writer"},
		{"Google Cloud SQL", setting("cloudsql.logical_decoding"), "--database-flags=cloudsql.logical_decoding=on", "ALTER ROLE", "straight"},
		{"AlloyDB", setting("alloydb.logical_decoding") + setting("cloudsql.logical_decoding"), "alloydb.logical_decoding=on", "ALTER ROLE", "straight"},
		{"Azure Flexible Server", setting("azure.extensions"), "az postgres flexible-server parameter set", "ALTER ROLE", "straight"},
		{"Neon", setting("neon.endpoint_id"), "project's settings", "Neon console", "without -pooler"},
		{"Supabase", setting("supautils.privileged_extensions"), "by default", "from version 17", "6543"},
		{"PlanetScale", setting("extwlist.pscale_allowed_extensions"), "cluster parameter", "as postgres", "5432, not 6432"},
		{"Heroku", "CREATE SCHEMA heroku_ext", "trigger or xmin", "trigger or xmin", "straight"},
		{"Heroku", "CREATE SCHEMA _heroku", "trigger or xmin", "trigger or xmin", "straight"},
		{"DigitalOcean", "CREATE ROLE doadmin", "by default", "as doadmin", "straight"},
		{"Aiven", "CREATE ROLE avnadmin", "by default", "as avnadmin", "straight"},
		{"Crunchy Bridge", "CREATE ROLE crunchy_superuser", "wal_level = logical", "as postgres", "straight"},
	}
	guide, err := os.ReadFile("../docs/providers.md")
	require.NoError(t, err)
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			db := pgtest.New(t, "wal_level=replica").Database(t)
			db.Admin(strings.ReplaceAll(c.plant, "$db", db.Name) + "; ALTER ROLE " + db.Role + " NOREPLICATION")
			f := probe(t, db, "")
			r := Decide(f)
			require.Equal(t, c.name, r.Server.Provider)
			require.Equal(t, event.Trigger, r.Mode)
			requireBlocked(t, r, event.Logical, c.enable, c.grant)
			require.Contains(t, string(guide), "| "+c.name)

			f.WALLevel, f.Pooled, f.Replication = "logical", true, &Refusal{Code: "42601", Message: "syntax error"}
			requireBlocked(t, Decide(f), event.Logical, c.direct)
		})
	}
}

func TestRDSRoleCountsAsReplication(t *testing.T) {
	db := pgtest.New(t, "wal_level=replica").Database(t)
	db.Admin("CREATE ROLE rds_replication; ALTER ROLE " + db.Role + " NOREPLICATION; ALTER DATABASE " + db.Name + " SET rds.extensions = ''")
	apply(t, db, decide(t, db).SQL(event.Logical))
	requireBlocked(t, decide(t, db), event.Logical, "rds.logical_replication")
}

func TestSettingThatTheRoleMayNotRead(t *testing.T) {
	conn, err := pg.Connect(t.Context(), pgtest.New(t).Database(t).URL, "test")
	require.NoError(t, err)
	defer conn.Close(t.Context())
	found, err := readSettings(t.Context(), conn, []string{"wal_level", "data_directory", "no.such"})
	require.NoError(t, err)
	require.Equal(t, map[string]string{"wal_level": "logical", "data_directory": ""}, found)
}
