package trigger

import (
	"context"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/internal/pgtext"
	"github.com/pgwake/pgwake/modes"
)

// Read passes on the queued rows of the transactions that are new in cut.
// at.Done[0] counts those that are done with.
func (f *Feed) Read(ctx context.Context, cut modes.Cut, at *modes.Position, to modes.Receiver) error {
	if at.Snapshot.Compare(cut.Snapshot) == 0 {
		return nil
	}
	// After the cut was taken: a writer sets the switch before it lets a change go.
	if err := f.Check(ctx, *at); err != nil {
		return err
	}
	at.Goal = &cut
	// The clock is read while the rows are locked, so one row's changes are in commit order.
	// cmin would be no help with ties: recovery from the WAL does not restore it.
	query := fmt.Sprintf(`select xid, at, leaf, file, op, data
		from (select *, ctid from %[1]s.queue_0 union all select *, ctid from %[1]s.queue_1) queue(xid, file, ordinal, at, leaf, op, data, place)
		where pg_visible_in_snapshot(xid, '%[2]s') and not pg_visible_in_snapshot(xid, '%[3]s')
		order by at, xid, leaf, ordinal, op desc, place offset %[4]d`, f.schema, cut.Snapshot, at.Snapshot, at.Done[0])
	r := reader{feed: f, to: to, at: at, done: at.Done[0], files: map[uint32]*file{}}
	return pg.Within(ctx, f.conn, pg.Read, func() error { return pg.BinaryRows(ctx, f.conn, query, r.row) },
		"set local work_mem = '64MB'", "set local max_parallel_workers_per_gather = 0", pg.Unconverted(true))
}

type reader struct {
	feed *Feed
	to   modes.Receiver
	at   *modes.Position
	done uint64
	// files has where each leaf was last written.
	files    map[uint32]*file
	change   modes.Change
	old, new [][]byte
	// oldText keeps an update's old row until its new one has arrived.
	oldText, scratch []byte
	// olds counts the old rows since the last change.
	olds int
}

// file is a leaf's filenode, and the transaction whose truncate made it, if that is known.
type file struct{ node, madeBy uint64 }

// advance moves to a change's file, and reports whether the change may have
// come after the last. If the server's clock was set back, it may not. A row's
// versions show their own order, but a truncate does so only by its new file,
// whose number is higher unless the same transaction has made one already.
func (f *file) advance(node, xid uint64, truncate bool) (inOrder bool) {
	inOrder = node > f.node || node == f.node && (!truncate || xid == f.madeBy)
	if f.node = node; truncate {
		f.madeBy = xid
	}
	return inOrder
}

func (r *reader) row(values [][]byte) (err error) {
	op, data := values[4][0], values[5]
	r.feed.unclean += len(data) + 1
	if r.done++; op == 'o' {
		r.oldText, r.olds = append(r.oldText[:0], data...), r.olds+1
		return nil
	}
	origin, leaf := event.Origin{TxID: binary.BigEndian.Uint64(values[0]), Time: pg.UnixMicro(values[1])}, binary.BigEndian.Uint32(values[2])
	if r.files[leaf] == nil {
		r.files[leaf] = &file{}
	}
	// Two updates that the clock cannot tell apart come as two old rows and then two new ones.
	if r.files[leaf].advance(binary.BigEndian.Uint64(values[3]), origin.TxID, op == 't') && (op != 'n' || r.olds == 1) {
		err = r.pass(op, leaf, origin, data)
	} else {
		err = r.to.Invalidate(leaf, origin, "its queued changes are out of order; the server's clock may have been set back")
	}
	r.olds = 0
	if err != nil {
		return err
	}
	r.at.Done[0] = r.done
	// Transactions interleave, so only the end of the batch is between them.
	return r.to.Progress(true)
}

func (r *reader) pass(op byte, leaf uint32, origin event.Origin, data []byte) (err error) {
	c := &r.change
	if c.Relation == nil || c.Relation.OID != leaf {
		if r.feed.relations[leaf] == nil {
			r.feed.relations[leaf] = &modes.Relation{OID: leaf, Unordered: true}
		}
		c.Relation = r.feed.relations[leaf]
	}
	c.Origin, c.Old, c.New, c.OldWhole, r.scratch = origin, nil, nil, true, r.scratch[:0]
	fields := func(buffer *[][]byte, text []byte) [][]byte {
		if err == nil {
			*buffer, err = pgtext.AppendFields((*buffer)[:0], &r.scratch, text)
		}
		return *buffer
	}
	switch op {
	case 'i':
		c.Op, c.New = event.Insert, fields(&r.new, data)
	case 'n':
		c.Op, c.Old, c.New = event.Update, fields(&r.old, r.oldText), fields(&r.new, data)
	case 'd':
		c.Op, c.Old = event.Delete, fields(&r.old, data)
	case 't':
		return r.to.Truncate(leaf, origin)
	default:
		return r.to.Invalidate(leaf, origin, "the trigger could not hide a column, so it queued no row")
	}
	if err != nil {
		return r.to.Invalidate(leaf, origin, "a queued row could not be read")
	}
	return r.to.Change(c)
}

// Each cleaning writes to the catalog, so a small queue is left for a while.
const (
	cleanBytes = 1 << 20
	cleanEvery = 5 * time.Second
)

// Confirm empties the queue's tables that hold only what has been read, and
// turns writers to the other table.
func (f *Feed) Confirm(ctx context.Context, at modes.Position) error {
	if f.unclean == 0 || f.unclean < cleanBytes && time.Since(f.cleanedAt) < cleanEvery {
		return nil
	}
	var turn int
	var used [2]bool
	err := f.conn.QueryRow(ctx, fmt.Sprintf(`select pg_sequence_last_value('%[1]s.turn'),
		pg_relation_size('%[1]s.queue_0') > 0, pg_relation_size('%[1]s.queue_1') > 0`, f.schema)).Scan(&turn, &used[0], &used[1])
	if turn > 1 {
		return nil // it has overflowed, as the next read will find
	}
	if err == nil && used[1-turn] {
		used[1-turn], err = f.clean(ctx, 1-turn, at.Snapshot)
	}
	if err == nil && used[turn] {
		if _, err = f.conn.Exec(ctx, fmt.Sprintf("select setval('%s.turn', %d)", f.schema, 1-turn)); err == nil {
			used[turn], err = f.clean(ctx, turn, at.Snapshot)
		}
	}
	f.unclean, f.cleanedAt = 0, time.Now()
	if used[0] || used[1] {
		f.unclean = 1
	}
	return err
}

// clean empties one table unless it is in use or holds something unread.
func (f *Feed) clean(ctx context.Context, table int, read modes.Snapshot) (unread bool, err error) {
	queue := fmt.Sprintf("%s.queue_%d", f.schema, table)
	err = pg.Within(ctx, f.conn, pg.Write, func() error {
		err := f.conn.QueryRow(ctx, fmt.Sprintf("select exists (select from %s where not pg_visible_in_snapshot(xid, '%s'))", queue, read)).Scan(&unread)
		if err != nil || unread {
			return err
		}
		return f.conn.PgConn().Exec(ctx, fmt.Sprintf("select setval('%s.cleaned', %d); truncate %s", f.schema, read.Xmax, queue)).Close()
	}, "lock table "+queue+" nowait")
	if pg.Locked(err) {
		return true, nil
	}
	return unread, err
}
