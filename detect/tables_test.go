package detect

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/pgtest"
)

func TestWhatEachModeCarries(t *testing.T) {
	s := pgtest.New(t)
	db := s.Database(t)
	db.Exec(orders + `
		CREATE TABLE keyless (a int);
		CREATE TABLE keyless_full (a int); ALTER TABLE keyless_full REPLICA IDENTITY FULL;
		CREATE TABLE unique_only (a int NOT NULL UNIQUE);
		CREATE TABLE by_index (a int NOT NULL UNIQUE); ALTER TABLE by_index REPLICA IDENTITY USING INDEX by_index_a_key;
		CREATE TABLE other_index (id int PRIMARY KEY, a int NOT NULL UNIQUE);
		ALTER TABLE other_index REPLICA IDENTITY USING INDEX other_index_a_key;
		CREATE TABLE nothing (id int PRIMARY KEY); ALTER TABLE nothing REPLICA IDENTITY NOTHING;
		CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE); ALTER TABLE deferred REPLICA IDENTITY FULL;
		CREATE UNLOGGED TABLE scratch (id int PRIMARY KEY);
		CREATE TABLE generated_key (a int, id int GENERATED ALWAYS AS (a + 1) STORED PRIMARY KEY);
		CREATE TABLE generated_value (id int PRIMARY KEY, a int GENERATED ALWAYS AS (id + 1) STORED);
		CREATE TABLE generated_full (id int PRIMARY KEY, a int GENERATED ALWAYS AS (id + 1) STORED);
		ALTER TABLE generated_full REPLICA IDENTITY FULL;
		CREATE TABLE root (a int) PARTITION BY LIST (a); ALTER TABLE root REPLICA IDENTITY FULL;
		CREATE TABLE one PARTITION OF root FOR VALUES IN (1); CREATE TABLE two PARTITION OF root FOR VALUES IN (2);
		CREATE MATERIALIZED VIEW summary AS SELECT 1 AS a`)
	db.Admin("CREATE ACCESS METHOD columnar TYPE TABLE HANDLER heap_tableam_handler")
	db.Exec("CREATE TABLE columns (id int PRIMARY KEY) USING columnar")

	polled := map[string]string{
		"orders": "", "keyless_full": "", "by_index": "", "generated_value": "", "generated_full": "",
		"keyless":       "no key",
		"unique_only":   "does not cover",
		"other_index":   "does not cover",
		"nothing":       "does not cover",
		"deferred":      "DEFERRABLE",
		"scratch":       "unlogged",
		"generated_key": "is generated",
		"root":          "partition public.one of public.root has no key",
		"summary":       "materialized view",
		"columns":       "access method columnar",
	}
	if s.Version >= 18 {
		polled["generated_full"] = "could make updates fail"
	}
	f := probe(t, db, "")
	require.Len(t, f.Tables, len(polled))
	require.Equal(t, event.Logical, Decide(f).Mode)
	for _, table := range f.Tables {
		b := f.Carries(event.Logical, table)
		requireReason(t, b, polled[table.Name])
		require.Equal(t, table.Name == "summary", f.Carries(event.Trigger, table) != nil, table.Name)
		require.Nil(t, f.Carries(event.Xmin, table))
		if b != nil {
			for _, statement := range b.SQL {
				db.Exec(statement)
				polled[table.Name] = ""
			}
		}
	}

	// The fixes work, and publishing all that is carried breaks no write.
	f = probe(t, db, "")
	for _, table := range f.Tables {
		requireReason(t, f.Carries(event.Logical, table), polled[table.Name])
	}
	for _, statement := range f.createPublication() {
		db.Exec(statement)
	}
	for _, table := range f.Tables {
		if table.Kind != "m" {
			db.Exec("DELETE FROM " + table.Ident())
		}
	}
}

func TestUnreadable(t *testing.T) {
	owner := pgtest.New(t).Database(t)
	db := owner.NewRole()
	owner.Admin(orders + `
		CREATE FOREIGN DATA WRAPPER none; CREATE SERVER far FOREIGN DATA WRAPPER none;
		CREATE FOREIGN TABLE remote (a int) SERVER far;
		CREATE TABLE sharded (a int) PARTITION BY LIST (a);
		CREATE FOREIGN TABLE shard PARTITION OF sharded FOR VALUES IN (1) SERVER far;
		CREATE TABLE guarded (a int); ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
		CREATE MATERIALIZED VIEW unfilled AS SELECT 1 AS a WITH NO DATA;
		CREATE SCHEMA closed; CREATE TABLE closed.hidden (a int);
		GRANT SELECT ON ALL TABLES IN SCHEMA public, closed TO PUBLIC;
		CREATE TABLE denied (a int);
		CREATE TABLE partly (a int, secret text); GRANT SELECT (a) ON partly TO PUBLIC`)
	f := probe(t, db, "")
	for name, text := range map[string]string{
		"orders":   "",
		"remote":   "public.remote is a foreign table",
		"sharded":  "partition public.shard of public.sharded is a foreign table",
		"guarded":  "row-level security",
		"unfilled": "REFRESH MATERIALIZED VIEW",
		"hidden":   `GRANT USAGE ON SCHEMA "closed"`,
		"denied":   `GRANT SELECT ON "public"."denied"`,
		"partly":   "only column grants on public.partly, and none on secret",
	} {
		requireReason(t, Unreadable(table(t, f, name), f.Role, nil), text)
	}
}

func TestWal2json(t *testing.T) {
	db := pgtest.NewSystem(t).Database(t)
	db.Exec(orders + `CREATE DOMAIN price AS numeric;
		CREATE TABLE floats (id int PRIMARY KEY, v float4);
		CREATE TABLE prices (id int PRIMARY KEY, v price);
		CREATE TABLE nested (id int PRIMARY KEY, v float8[], p point, r numrange)`)
	f := probe(t, db, "wal2json")
	require.Equal(t, "wal2json", f.Plugin)
	require.Equal(t, event.Logical, Decide(f).Mode)
	for name, text := range map[string]string{"orders": "", "nested": "", "floats": "NaN", "prices": "NaN"} {
		requireReason(t, f.Carries(event.Logical, table(t, f, name)), text)
	}
	require.Empty(t, db.Strings("SELECT slot_name FROM pg_replication_slots"))

	// What the rule rests on.
	db.Exec("SELECT pg_create_logical_replication_slot($1, 'wal2json')", f.Names.Slot)
	db.Exec("INSERT INTO floats VALUES (1, 'NaN'); INSERT INTO nested VALUES (1, '{NaN}', '(NaN,1)', '[1,NaN]')")
	change := db.Strings("SELECT data FROM pg_logical_slot_peek_changes($1, NULL, NULL)", f.Names.Slot)[0]
	require.Contains(t, change, `[1,null]`)
	require.Contains(t, change, `[1,"{NaN}","(NaN,1)","[1,NaN]"]`)

	require.Equal(t, "wal2json", probe(t, db, "").Plugin, "an existing slot keeps its plugin")
}

func TestMissingPlugin(t *testing.T) {
	db := pgtest.New(t).Database(t)
	requireBlocked(t, Decide(probe(t, db, "no'such")), event.Logical, "install no'such")
}

func TestOpenTransactionDoesNotHoldUpThePluginTrial(t *testing.T) {
	db := pgtest.New(t).Database(t)
	_, err := db.Connect().Exec(t.Context(), "BEGIN; SELECT txid_current()")
	require.NoError(t, err)
	requireBlocked(t, Decide(probe(t, db, "test_decoding")), event.Logical)
	require.Empty(t, db.Strings("SELECT slot_name FROM pg_replication_slots"))
}

// encryptedDatabase stands in for pg_vault_tde's tables with an access method
// of the same name over the heap.
func encryptedDatabase(t *testing.T, s *pgtest.Server) *pgtest.DB {
	db := s.Database(t)
	db.Admin("CREATE ACCESS METHOD encrypted_heap TYPE TABLE HANDLER heap_tableam_handler")
	db.Exec(orders + `
		CREATE TABLE vault (id int PRIMARY KEY) USING encrypted_heap; ALTER TABLE vault REPLICA IDENTITY FULL;
		CREATE TABLE not_full (id int PRIMARY KEY) USING encrypted_heap;
		CREATE TABLE no_primary (id int NOT NULL UNIQUE) USING encrypted_heap; ALTER TABLE no_primary REPLICA IDENTITY FULL`)
	return db
}

func TestEncryptedTablesWithoutThePlugin(t *testing.T) {
	f := probe(t, encryptedDatabase(t, pgtest.New(t)), "")
	r := Decide(f)
	require.Equal(t, "pgoutput", f.Plugin)
	require.Equal(t, event.Logical, r.Mode)
	requireReason(t, f.Carries(event.Logical, table(t, f, "vault")), "pgoutput would give ciphertext")
	requireReason(t, f.Carries(event.Trigger, table(t, f, "vault")), "")
	require.Contains(t, r.Notes[len(r.Notes)-1].Why, "plain text")
}

func TestEncryptedTables(t *testing.T) {
	for _, plugin := range []string{"pg_vault_tde", "pg_vault_tde_pgoutput"} {
		t.Run(plugin, func(t *testing.T) {
			s := pgtest.New(t)
			s.CopyPlugin(plugin)
			db := encryptedDatabase(t, s)
			reason := func(db *pgtest.DB, named, name, text string) {
				t.Helper()
				f := probe(t, db, named)
				requireReason(t, f.Carries(event.Logical, table(t, f, name)), text)
			}
			f := probe(t, db, "")
			require.Equal(t, plugin, f.Plugin)
			reason(db, "", "vault", "toast_custom_rmgr")

			s.Restart("pg_vault_tde.toast_custom_rmgr=on")
			reason(db, "", "vault", "")
			reason(db, "", "orders", "")
			reason(db, "", "not_full", "REPLICA IDENTITY FULL")
			reason(db, "", "no_primary", "primary key")
			reason(db, "pgoutput", "vault", "ciphertext")
			reason(db.As(pgtest.Superuser), "", "vault", "not preloaded")

			db.Exec("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", f.Names.Slot)
			reason(db, "", "vault", "slot uses pgoutput")
			reason(db, plugin, "vault", "slot uses pgoutput")
		})
	}
}
