package detect

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/tests/pgtest"
)

func TestOwnerGetsLogical(t *testing.T) {
	db := pgtest.New(t).Database(t)
	db.Exec(orders + "CREATE TABLE audit (line text)")
	r := decide(t, db)

	var text strings.Builder
	require.NoError(t, r.WriteText(&text))
	require.Equal(t, fmt.Sprintf(`Postgres %s, database %s, role %[2]s

Mode: logical
For a new Stream.Sync or Stream.RunScheduled: xmin, as max_slot_wal_keep_size is unlimited, so a slot could fill the disk between runs

  logical  possible
  trigger  possible
  xmin     possible

  TABLE          KEY     CAPTURE
  public.audit   (none)  polled
  public.orders  id      logical

  polled   public.audit has no key and no REPLICA IDENTITY FULL
           fix: ALTER TABLE "public"."audit" REPLICA IDENTITY FULL;

  note     while pgwake is stopped, nothing limits the WAL that its slot keeps
           fix: ALTER SYSTEM SET max_slot_wal_keep_size = '10GB'; SELECT pg_reload_conf();
`, strings.Fields(db.Strings("SHOW server_version")[0])[0], db.Name), text.String())

	encoded, err := json.Marshal(r)
	require.NoError(t, err)
	var top map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(encoded, &top))
	require.JSONEq(t, `"logical"`, string(top["mode"]))
	require.JSONEq(t, `"xmin"`, string(top["scheduled_mode"]))
	require.Contains(t, r.SQL(event.Logical), "-- Nothing is needed.")

	apply(t, db, r.Notes[0].Fix)
	db.Await("SELECT current_setting('max_slot_wal_keep_size') <> '-1'")
	require.Equal(t, event.Logical, decide(t, db).ScheduledMode)
}

func TestWALLevel(t *testing.T) {
	s := pgtest.New(t, "wal_level=minimal", "max_wal_senders=0", "max_replication_slots=0")
	db := s.Database(t)
	db.Exec(orders)
	db.Admin("ALTER ROLE " + db.Role + " NOREPLICATION")
	r := decide(t, db)
	require.Equal(t, []event.Mode{event.Trigger, event.Xmin}, []event.Mode{r.Mode, r.ScheduledMode})
	requireBlocked(t, r, event.Logical, "wal_level is minimal", "no replication slot", "may not replicate", "no WAL sender")
	require.Contains(t, r.SQL(event.Logical), "-- By hand: restart Postgres")

	apply(t, db, r.SQL(event.Logical))
	s.Restart()
	require.Equal(t, event.Logical, decide(t, db).Mode)
}

func TestOwnSlotAndSenderCount(t *testing.T) {
	s := pgtest.New(t, "max_replication_slots=1", "max_wal_senders=1")
	db, other := s.Database(t), s.Database(t)
	slot := probe(t, db, "").Names.Slot
	other.Exec("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", slot)
	requireBlocked(t, decide(t, db), event.Logical, "another Options.Name")
	requireBlocked(t, decide(t, other), event.Logical, "no replication slot is free (1 of 1 in use)")

	other.Exec("SELECT pg_drop_replication_slot($1)", slot)
	db.Exec("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", slot)
	const noSenders = "SELECT NOT EXISTS (SELECT FROM pg_stat_replication)"
	db.Await(noSenders)
	requireBlocked(t, decide(t, db), event.Logical)

	db.Await(noSenders)
	sender, err := pg.ConnectReplication(t.Context(), db.URL, "test")
	require.NoError(t, err)
	defer sender.Close(t.Context())
	requireBlocked(t, decide(t, db), event.Logical, "no WAL sender is free")

	sender.Exec(t.Context(), "START_REPLICATION SLOT "+slot+" LOGICAL 0/0 (proto_version '1', publication_names 'p')")
	db.Await("SELECT active FROM pg_replication_slots")
	requireBlocked(t, decide(t, db), event.Logical)
}

func TestSynchronousWildcard(t *testing.T) {
	db := pgtest.New(t, "synchronous_standby_names=*", "synchronous_commit=local").Database(t)
	requireBlocked(t, decide(t, db), event.Logical, "synchronous standby")
}

func TestStandby(t *testing.T) {
	s := pgtest.New(t)
	primary := s.Database(t)
	primary.Exec(orders)
	standby := s.Standby(t)
	db := primary.On(standby)
	standby.CatchUp()
	r := decide(t, db)
	require.Equal(t, event.Xmin, r.Mode)
	require.True(t, r.Server.Standby)
	requireBlocked(t, r, event.Trigger, "standby")
	if s.Version < 16 {
		requireBlocked(t, r, event.Logical, "only from version 16", "(on the primary)")
		return
	}
	requireBlocked(t, r, event.Logical, "(on the primary)")

	apply(t, primary, r.SQL(event.Logical))
	standby.CatchUp()
	r = decide(t, db)
	require.Equal(t, event.Logical, r.Mode)
	require.Empty(t, r.Tables[0].Polled[event.Logical])
	require.Contains(t, r.Notes[1].Fix, "hot_standby_feedback")
	require.Empty(t, db.Strings("SELECT slot_name FROM pg_replication_slots"))

	s.Restart("wal_level=replica")
	standby.Restart() // reconnects at once
	standby.CatchUp()
	requireBlocked(t, decide(t, db), event.Logical, "on the primary too")
}

func TestPooler(t *testing.T) {
	s := pgtest.New(t)
	db := s.Database(t)
	db.Exec(orders)
	db.URL = db.Via(s.PgBouncer(t))
	f := probe(t, db, "")
	require.True(t, f.Pooled)
	r := Decide(f)
	requireBlocked(t, r, event.Trigger)
	// Whether replication passes depends on the pooler's version.
	if sender, err := pg.ConnectReplication(t.Context(), db.URL, "test"); err == nil {
		require.NoError(t, sender.Close(t.Context()))
		requireBlocked(t, r, event.Logical)
	} else {
		requireBlocked(t, r, event.Logical, "connect straight to Postgres")
	}
}

func TestProxyThatHangsUp(t *testing.T) {
	s := pgtest.New(t)
	db := s.Database(t)
	proxy := pgtest.NewProxy(t, s.Addr())
	request := Request{Source: db.Via(proxy.Addr())}
	conn, err := pg.Connect(t.Context(), db.URL, "test")
	require.NoError(t, err)
	defer conn.Close(t.Context())

	proxy.CutAfter("IDENTIFY_SYSTEM")
	f, err := Probe(t.Context(), conn, request)
	require.NoError(t, err)
	requireBlocked(t, Decide(f), event.Logical)

	proxy.Retarget("")
	f, err = Probe(t.Context(), conn, request)
	require.NoError(t, err)
	requireBlocked(t, Decide(f), event.Logical, "a replication connection failed")
	require.NotContains(t, f.Replication.Message, pgtest.Password)
}

func TestThousandTablesOverSlowLink(t *testing.T) {
	s := pgtest.New(t)
	owner := s.Database(t)
	owner.Exec(`DO $$ BEGIN FOR i IN 1..1000 LOOP
		EXECUTE format('CREATE TABLE t%s (id int); ALTER TABLE t%1$s REPLICA IDENTITY FULL', i); END LOOP; END $$`)
	db := owner.NewRole()
	tables := probe(t, db, "").Tables

	proxy := pgtest.NewProxy(t, s.Addr())
	conn, err := pg.Connect(t.Context(), db.Via(proxy.Addr()), "test")
	require.NoError(t, err)
	defer conn.Close(t.Context())
	proxy.SetLatency(20 * time.Millisecond)
	began := time.Now()
	f, err := Probe(t.Context(), conn, Request{Source: db.Via(proxy.Addr()), Tables: tables})
	require.NoError(t, err)
	probed := time.Now()
	r := Decide(f)
	t.Logf("probe %s, decide %s", probed.Sub(began), time.Since(probed))
	require.Less(t, time.Since(began), 10*time.Second, "a round trip for each table would take 20s")

	var text strings.Builder
	require.NoError(t, r.WriteText(&text))
	require.Less(t, text.Len(), 5000)
	require.Equal(t, 1000, strings.Count(r.SQL(event.Trigger), "GRANT TRIGGER"))
}
