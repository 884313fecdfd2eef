package status

import (
	"context"
	_ "embed"
	"encoding/json"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/internal/pg"
)

//go:embed probe.sql
var probeSQL string

const probeTimeout = 10 * time.Second

// Connector opens a connection to the source, which the caller closes.
type Connector func(context.Context) (*pgx.Conn, error)

// Probe is what the source showed at one moment, or why it could not be asked.
type Probe struct {
	At    time.Time `json:"at"`
	Error string    `json:"error,omitempty"`
	// Version is server_version_num.
	Version int `json:"version,omitempty"`
	// LagBytes is the WAL past the stream's position, in logical mode.
	LagBytes *int64 `json:"lag_bytes,omitempty"`
	// SlotBounded says that max_slot_wal_keep_size is set.
	SlotBounded bool `json:"slot_bounded"`
	// Slot is the stream's own, and nil if the source has none of that name.
	Slot *Slot `json:"slot,omitempty"`
	// IdleSlots are other consumers' slots that nobody is reading.
	IdleSlots []Slot `json:"idle_slots,omitempty"`
	// QueueBytes is nil if the source has no trigger queue for the stream.
	QueueBytes *int64 `json:"queue_bytes,omitempty"`
	// Oldest is the oldest open transaction that has written.
	Oldest *Transaction `json:"oldest_transaction,omitempty"`
	// XIDAge is the age of the oldest unfrozen transaction id in the cluster.
	XIDAge int64 `json:"xid_age"`
	// LargeObjects says that the database has any.
	LargeObjects bool `json:"large_objects"`
}

// Slot is a replication slot.
type Slot struct {
	Name   string `json:"name"`
	Active bool   `json:"active"`
	// Lost says that the server has invalidated the slot.
	Lost          bool  `json:"lost"`
	RetainedBytes int64 `json:"retained_bytes"`
	// SafeBytes is how much more WAL the server allows it, if there is a limit.
	SafeBytes *int64 `json:"safe_bytes,omitempty"`
	// XIDAge is the age of the oldest transaction whose rows it keeps from vacuum.
	XIDAge int64 `json:"xid_age"`
	// SpillBytes is what decoding has written to the server's disk since the
	// slot was made. Servers before version 14 do not count it.
	SpillBytes int64 `json:"spill_bytes"`
}

// Transaction is an open transaction: a session's, or a prepared one.
type Transaction struct {
	PID      int    `json:"pid,omitempty"`
	Prepared string `json:"prepared,omitempty"`
	// Seconds is nil if the role may not see when it began.
	Seconds *float64 `json:"seconds,omitempty"`
	XIDAge  int64    `json:"xid_age"`
}

// Ask probes the source about a stream. It only reads, and reports a failure in
// the Probe, since a status is wanted most when the source is in trouble.
func Ask(ctx context.Context, connect Connector, stream *Stream) *Probe {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	probe := &Probe{At: time.Now()}
	conn, err := connect(ctx)
	if err == nil {
		defer conn.Close(ctx)
		err = pg.Within(ctx, conn, pg.Read, func() error { return probe.read(ctx, conn, stream) })
	}
	if err != nil {
		return &Probe{At: probe.At, Error: err.Error()}
	}
	return probe
}

func (p *Probe) read(ctx context.Context, conn *pgx.Conn, stream *Stream) error {
	var database, document string
	var maySeeLargeObjects bool
	const basics = "select current_database(), has_table_privilege('pg_catalog.pg_largeobject_metadata', 'select')"
	if err := conn.QueryRow(ctx, basics).Scan(&database, &maySeeLargeObjects); err != nil {
		return err
	}
	schema, slot := catalog.NamesFor(database, stream.Name).Schema, stream.Position.Slot
	if err := conn.QueryRow(ctx, probeSQL, slot, schema, stream.Position.LSN).Scan(&document); err != nil {
		return err
	}
	if err := json.Unmarshal([]byte(document), p); err != nil {
		return err
	}
	// This stands apart from probe.sql, which must work even where the catalog is closed to the role.
	if maySeeLargeObjects {
		if err := conn.QueryRow(ctx, "select exists (select from pg_catalog.pg_largeobject_metadata)").Scan(&p.LargeObjects); err != nil {
			return err
		}
	}
	if p.Slot == nil || p.Version < 140000 {
		return nil
	}
	const spill = "select coalesce(max(spill_bytes), 0) from pg_stat_replication_slots where slot_name = $1"
	return conn.QueryRow(ctx, spill, slot).Scan(&p.Slot.SpillBytes)
}
