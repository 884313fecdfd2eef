package pgwake

// A row that is written faster than the replica catches up never stands still
// for a comparison. If that goes for all of a table, verify has learnt nothing of
// it. So the log is held at one snapshot until the replica has got there.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/zeebo/xxh3"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
	track "github.com/pgwake/pgwake/internal/tables"
	"github.com/pgwake/pgwake/reconcile"
	"github.com/pgwake/pgwake/reconcile/verify"
)

// compareFrozen settles the report of a table none of whose rows could be compared.
func (s *Stream) compareFrozen(ctx context.Context, sinkID string, replica *pgx.Conn, table verify.Table, report *verify.TableReport) error {
	var atSource, atReplica rowHashes
	// The session may outlast this call, and must not use the replica's connection, so it only waits.
	frozen, thawed := make(chan rowHashes), make(chan struct{})
	thaw := sync.OnceFunc(func() { close(thawed) })
	defer thaw()
	answer := make(chan error, 1)
	go func() {
		answer <- s.do(ctx, &request{start: func(c *session) error {
			rows, err := c.readLevel(table)
			if err != nil {
				return err
			}
			select {
			case frozen <- rows:
				<-thawed
			case <-thawed:
			}
			return nil
		}})
	}()
	select {
	case err := <-answer:
		return err
	case atSource = <-frozen:
	}
	err := s.hub.Drain(ctx, sinkID, s.options.RetryFor)
	if err == nil {
		err = pg.Within(ctx, replica, pg.Read, func() (err error) {
			atReplica, err = hashRows(ctx, replica, table.Shape, table.ReplicaFrom)
			return err
		})
	}
	thaw()
	if err := errors.Join(err, <-answer); err != nil {
		return err
	}
	missing, extra := atSource.beyond(atReplica), atReplica.beyond(atSource)
	report.Different = min(missing, extra)
	report.Missing = missing - report.Different
	report.Extra = extra - report.Different
	report.Changing, report.Overflow = 0, report.Differs()
	return nil
}

// readLevel reads a table in a snapshot, and leaves the log ending at that.
func (c *session) readLevel(table verify.Table) (rows rowHashes, err error) {
	moved := refusal{errors.New("the table is being altered or healed; run verify again")}
	i := slices.IndexFunc(c.tables.Live, func(t *track.Table) bool { return t.ID == table.Shape.Table })
	if i < 0 {
		return nil, moved
	}
	t := c.tables.Live[i]
	err = c.whenLevel(t, t.Horizon(c.Position.Snapshot).Xmin, func(p *reconcile.Poll) (err error) {
		if t.Shape().ID == table.Shape.ID {
			rows, err = hashRows(c.ctx, p.Conn, table.Shape, table.SourceFrom)
		}
		return err
	})
	if err == nil {
		err = c.Commit(false)
	}
	if err == nil && (rows == nil || c.journal.Open()) {
		return nil, moved
	}
	return rows, err
}

// rowHashes counts a table's rows by their hashes.
type rowHashes map[uint64]int64

func hashRows(ctx context.Context, conn *pgx.Conn, shape *event.Shape, from string) (rowHashes, error) {
	var columns []string
	for _, column := range shape.Columns {
		if column.Mask == "" {
			columns = append(columns, pg.Ident(column.Name))
		}
	}
	hashes := rowHashes{}
	var text string
	rows, _ := conn.Query(ctx, fmt.Sprintf("select row(%s)::text from %s", strings.Join(columns, ", "), from))
	_, err := pgx.ForEachRow(rows, []any{&text}, func() error {
		hashes[xxh3.HashString(text)]++
		return nil
	})
	return hashes, err
}

// beyond counts the rows that other lacks.
func (h rowHashes) beyond(other rowHashes) (count int64) {
	for hash, rows := range h {
		count += max(0, rows-other[hash])
	}
	return count
}
