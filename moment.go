package pgwake

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/modes"
	"github.com/pgwake/pgwake/modes/logical"
)

// moment is a cut, with what was asked at it.
type moment struct {
	modes.Cut
	time       time.Time
	typesStamp string
	// extra is the value of the caller's expression.
	extra string
}

var errRestarted = errors.New("the server behind the pooler was restarted or replaced")

// runningSQL lists the transactions between a snapshot's bounds that have not ended.
const runningSQL = `select array_to_string(array(select x from generate_series(pg_snapshot_xmin(s)::text::int8, pg_snapshot_xmax(s)::text::int8 - 1) x
	where pg_xact_status(x::text::xid8) = 'in progress'), ','), pg_snapshot_xmax(s) from pg_current_snapshot() s`

// begin starts a pg.Read transaction on c.conn, runs first in it, and returns
// its snapshot. end, if not empty, is the statement to run last.
func (c *session) begin(first, extra, end string) (m moment, err error) {
	lsn := "0"
	if c.Mode == event.Logical {
		// Other modes must not ask: some providers refuse without wal_level = logical.
		lsn = logical.EndSQL
	}
	// The time is from before the snapshot, so that it sees every earlier commit.
	cut := fmt.Sprintf(`select pg_current_snapshot(), (extract(epoch from statement_timestamp()) * 1e6)::int8,
		extract(epoch from pg_postmaster_start_time()), pg_is_in_recovery(), %s, %s, %s`, lsn, c.typesSQL, extra)
	var row []string
	if c.server.Standby && c.Mode == event.Logical {
		row, err = c.beginOnStandby(first, cut, end)
	} else {
		var rows [][]string
		if rows, err = pg.Script(c.ctx, c.conn, pg.Read.SQL(), first, cut, end); err == nil {
			row = rows[0]
		}
	}
	if err != nil {
		return m, err
	}
	if row[2] != c.server.Started {
		return m, errRestarted
	}
	if (row[3] == "t") != c.server.Standby {
		return m, errors.New("the source was promoted")
	}
	micros, timeErr := strconv.ParseInt(row[1], 10, 64)
	m.LSN, err = strconv.ParseUint(row[4], 10, 64)
	m.time, m.typesStamp, m.extra, m.Exact = time.UnixMicro(micros), row[5], row[6], true
	err = errors.Join(err, timeErr, m.Snapshot.UnmarshalText([]byte(row[0])))
	c.Newest = max(c.Newest, m.Snapshot.Xmax)
	c.heard()
	return m, err
}

// beginOnStandby works around a standby's snapshots, which do not list the
// running transactions. If none ended between a look before the snapshot and
// one after, those are the ones.
func (c *session) beginOnStandby(first, cut, end string) ([]string, error) {
	for range 1000 {
		rows, err := pg.Script(c.ctx, c.conn, "begin", runningSQL, "commit", pg.Read.SQL(), first, cut, runningSQL, end)
		if err != nil {
			return nil, err
		}
		before, row, after := rows[0], rows[1], rows[2]
		if slices.Equal(before, after) {
			row[0] = row[0][:strings.LastIndexByte(row[0], ':')+1] + after[0]
			return row, nil
		}
		pg.Rollback(c.ctx, c.conn)
	}
	return nil, errors.New("the standby replays commits too fast to take a cut; read the primary, or use --mode xmin")
}

// writers returns, by leaf, the open transactions that may have written to it.
func (c *session) writers(leaves []uint32) (map[uint32][]uint64, error) {
	query := `select l.relation, x.transactionid from pg_locks l
		join pg_locks x on x.virtualtransaction = l.virtualtransaction and x.locktype = 'transactionid' and x.granted
		where l.relation = any(` + pg.OIDs(leaves) + `) and l.database = (select oid from pg_database where datname = current_database())
		and l.mode not in ('AccessShareLock', 'RowShareLock', 'ShareUpdateExclusiveLock')`
	if c.server.Standby { // it knows of no writer's locks, so all count
		query = `select leaf, x % 4294967296 from unnest(` + pg.OIDs(leaves) + `) leaf, pg_current_snapshot() s,
			generate_series(pg_snapshot_xmin(s)::text::int8, pg_snapshot_xmax(s)::text::int8 + age(xid(pg_snapshot_xmax(s))) - 1) x
			where pg_xact_status(x::text::xid8) = 'in progress'`
	}
	xids := map[uint32][]uint64{}
	rows, _ := c.conn.Query(c.ctx, query)
	defer rows.Close()
	for rows.Next() {
		var leaf, xid uint32
		if err := rows.Scan(&leaf, &xid); err != nil {
			return nil, err
		}
		xids[leaf] = append(xids[leaf], modes.Snapshot{Xmax: c.Newest}.Widen(xid))
	}
	return xids, rows.Err()
}
