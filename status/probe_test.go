package status

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/tests/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func ask(t *testing.T, url string, position Position) *Probe {
	t.Helper()
	connect := func(ctx context.Context) (*pgx.Conn, error) { return pg.Connect(ctx, url, "test") }
	return Ask(t.Context(), connect, &Stream{Name: "default", Position: position})
}

func TestProbe(t *testing.T) {
	server := pgtest.New(t, "logical_decoding_work_mem=64kB", "max_prepared_transactions=2")
	db := server.Database(t)
	// A role with no rights at all may ask.
	url := db.NewRole().URL

	probe := ask(t, url, Position{})
	require.Empty(t, probe.Error)
	require.Equal(t, &Probe{At: probe.At, Version: probe.Version, XIDAge: probe.XIDAge, IdleSlots: []Slot{}, Oldest: probe.Oldest}, probe)
	require.Positive(t, probe.XIDAge)

	position := Position{Slot: "ours", LSN: db.Strings("select lsn::text from pg_create_logical_replication_slot('ours', 'test_decoding')")[0]}
	db.Exec("select pg_create_physical_replication_slot('theirs', true)")
	schema := pgx.Identifier{catalog.NamesFor(db.Name, "default").Schema}.Sanitize()
	db.Exec("create schema " + schema + "; create table " + schema + ".queue_0 (); create table " + schema + ".queue_1 as select generate_series(1, 20000)")
	db.Exec("select count(*) from pg_logical_slot_peek_changes('ours', null, null)")
	writer := db.Connect()
	_, err := writer.Exec(t.Context(), "begin; select txid_current()")
	require.NoError(t, err)

	probe = ask(t, url, position)
	require.Empty(t, probe.Error)
	require.Greater(t, *probe.LagBytes, int64(500_000))
	require.GreaterOrEqual(t, probe.Slot.RetainedBytes, *probe.LagBytes)
	require.False(t, probe.Slot.Lost)
	require.Equal(t, server.Version >= 14, probe.Slot.SpillBytes > 0)
	require.Len(t, probe.IdleSlots, 1)
	require.Equal(t, "theirs", probe.IdleSlots[0].Name)
	require.Greater(t, *probe.QueueBytes, int64(500_000))
	require.EqualValues(t, writer.PgConn().PID(), probe.Oldest.PID)
	require.Nil(t, probe.Oldest.Seconds)
	require.NotNil(t, ask(t, db.URL, position).Oldest.Seconds)

	_, err = writer.Exec(t.Context(), "prepare transaction 'left behind'")
	require.NoError(t, err)
	require.Equal(t, "left behind", ask(t, url, position).Oldest.Prepared)
	db.Exec("rollback prepared 'left behind'")

	require.Nil(t, ask(t, url, Position{Slot: "dropped", LSN: position.LSN}).Slot)
	require.Empty(t, ask(t, db.Via(server.PgBouncer(t)), position).Error)
	require.Empty(t, ask(t, db.On(server.Standby(t)).URL, position).Error)
}

func TestProbeSeesTheServersLimit(t *testing.T) {
	server := pgtest.New(t, "max_slot_wal_keep_size=1MB")
	db := server.Database(t)
	db.Exec("select pg_create_logical_replication_slot('ours', 'pgoutput')")
	probe := ask(t, db.URL, Position{Slot: "ours"})
	require.True(t, probe.SlotBounded)
	require.NotNil(t, probe.Slot.SafeBytes)

	for range 3 {
		db.Admin("select txid_current(), pg_switch_wal()")
		db.Admin("checkpoint")
	}
	require.True(t, ask(t, db.URL, Position{Slot: "ours"}).Slot.Lost)

	server.Stop(pgtest.Fast)
	require.NotEmpty(t, ask(t, db.URL, Position{Slot: "ours"}).Error)
}

func TestLargeObjectsAreAHazard(t *testing.T) {
	db := pgtest.New(t).Database(t)
	url := db.NewRole().URL
	hazards := func() []Hazard { return Assess(Stream{}, ask(t, url, Position{}), 0, time.Now()).Hazards }
	require.Empty(t, hazards())

	db.Exec("select lo_from_bytea(0, 'a scan')")
	found := hazards()
	require.Len(t, found, 1)
	require.Equal(t, LargeObjects, found[0].Kind)
	require.Equal(t, Warning, found[0].Severity)

	db.Admin("revoke select on pg_largeobject_metadata from public")
	require.Empty(t, ask(t, url, Position{}).Error)
}
