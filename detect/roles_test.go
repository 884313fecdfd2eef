package detect

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/pgtest"
)

const shop = orders + `
	CREATE SCHEMA "Odd ""Schema"; CREATE SCHEMA parts;
	CREATE TABLE "Odd ""Schema"."line
\echo break; DROP TABLE orders; --" (id int PRIMARY KEY);
	CREATE TABLE "keyless
DROP TABLE orders;" (line text);
	CREATE TABLE sales (id int PRIMARY KEY) PARTITION BY RANGE (id);
	CREATE TABLE parts.low PARTITION OF sales FOR VALUES FROM (0) TO (10);
	CREATE TABLE secrets (id int PRIMARY KEY);
	ALTER TABLE secrets ENABLE ROW LEVEL SECURITY;`

// requireServes requires that the mode is possible and lacks no right.
func requireServes(t *testing.T, db *pgtest.DB, mode event.Mode) {
	t.Helper()
	r := decide(t, db)
	require.Equal(t, mode, r.Mode, r.Why)
	for _, table := range r.Tables {
		require.Nil(t, table.Unreadable)
		if table.Key != nil {
			require.Nil(t, table.Polled[mode])
		}
	}
	require.Contains(t, r.SQL(mode), "-- Nothing is needed.")
}

func TestSQLMakesEachModePossible(t *testing.T) {
	for _, mode := range modes {
		t.Run(string(mode), func(t *testing.T) {
			owner := pgtest.New(t).Database(t)
			owner.Exec(shop)
			db := owner.NewRole()
			r := decide(t, db)
			require.Equal(t, event.Xmin, r.Mode)
			requireBlocked(t, r, event.Logical, "may not replicate", "may not publish")
			requireBlocked(t, r, event.Trigger, "may not create schema", "may not add triggers")

			apply(t, db, r.SQL(mode))
			requireServes(t, db, mode)
			owner.Exec("DELETE FROM orders; DELETE FROM \"keyless\nDROP TABLE orders;\"")

			// The script also catches up with a table made later.
			owner.Exec("CREATE TABLE later (id int PRIMARY KEY)")
			r = decide(t, db)
			require.Equal(t, mode, r.Mode)
			apply(t, db, r.SQL(mode))
			requireServes(t, db, mode)
		})
	}
}

func TestRolesOfTheGuide(t *testing.T) {
	guide, err := os.ReadFile("../docs/roles.md")
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllStringSubmatch(string(guide), -1)
	require.Len(t, blocks, 4)
	for i, mode := range []event.Mode{event.Xmin, event.Trigger, event.Logical, event.Logical} {
		t.Run(string(mode), func(t *testing.T) {
			s := pgtest.New(t)
			require.NoError(t, s.CreateDatabase("shop"))
			db := s.Open(t, "shop")
			db.Admin("CREATE ROLE app; GRANT CREATE ON SCHEMA public TO app; SET ROLE app;" + orders)
			apply(t, db, blocks[0][1])
			if i > 0 {
				apply(t, db, blocks[i][1])
			}
			requireServes(t, db.As("pgwake"), mode)
		})
	}
}

func TestOwnerWithoutCreate(t *testing.T) {
	db := pgtest.New(t).Database(t)
	db.Exec(orders)
	db.Admin("REVOKE CREATE ON DATABASE " + db.Name + " FROM " + db.Role + "; REVOKE USAGE ON LANGUAGE plpgsql FROM PUBLIC")
	r := decide(t, db)
	requireBlocked(t, r, event.Logical, "GRANT CREATE ON DATABASE")
	requireBlocked(t, r, event.Trigger, "PL/pgSQL", "CREATE SCHEMA")
	apply(t, db, r.SQL(event.Trigger))
	requireServes(t, db, event.Trigger)
	apply(t, db, r.SQL(event.Logical))
	requireServes(t, db, event.Logical)
}

func TestReadOnlyRole(t *testing.T) {
	db := pgtest.New(t).Database(t)
	db.Exec(orders)
	db.Admin("ALTER ROLE " + db.Role + " SET default_transaction_read_only = on")
	r := decide(t, db)
	requireBlocked(t, r, event.Logical, "read-only")
	requireBlocked(t, r, event.Trigger, "read-only")
	apply(t, db, r.SQL(event.Logical))
	requireServes(t, db, event.Logical)
	apply(t, db, r.SQL(event.Trigger))
	requireBlocked(t, decide(t, db), event.Trigger)
}

func TestOneTableOfAnotherOwnerIsPolled(t *testing.T) {
	db := pgtest.New(t).Database(t)
	db.Exec(orders)
	db.Admin("CREATE TABLE theirs (id int PRIMARY KEY); GRANT SELECT ON theirs TO PUBLIC")
	f := probe(t, db, "")
	r := Decide(f)
	require.Equal(t, event.Logical, r.Mode)
	requireReason(t, f.Carries(event.Logical, table(t, f, "theirs")), "belongs to postgres")
	requireReason(t, f.Carries(event.Trigger, table(t, f, "theirs")), "GRANT TRIGGER")
	apply(t, db, r.SQL(event.Logical))
	requireServes(t, db, event.Logical)
}

func TestPublicationThatHidesChanges(t *testing.T) {
	s := pgtest.New(t)
	db := s.Database(t)
	db.Exec(orders + "CREATE TABLE audit (line text)")
	name := probe(t, db, "").Names.Publication
	definitions := []string{"FOR ALL TABLES", "FOR TABLE orders WITH (publish = 'insert')", "FOR TABLE orders WITH (publish_via_partition_root)"}
	if s.Version >= 15 {
		definitions = append(definitions, "FOR TABLE orders WHERE (id > 0)", "FOR TABLE orders (id)")
	}
	for _, definition := range definitions {
		db.Admin("DROP PUBLICATION IF EXISTS " + name + "; CREATE PUBLICATION " + name + " " + definition)
		r := decide(t, db)
		requireBlocked(t, r, event.Logical, "would hide changes")
		apply(t, db, r.SQL(event.Logical))
		requireServes(t, db, event.Logical)
	}

	db.Admin("ALTER PUBLICATION " + name + " ADD TABLE audit")
	require.Error(t, db.Try("DELETE FROM audit"))
	note := decide(t, db).Notes[1]
	require.True(t, strings.HasPrefix(note.Why, "public.audit is published without"), note.Why)
	apply(t, db, note.Fix)
	db.Exec("DELETE FROM audit")
}
