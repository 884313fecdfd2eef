package logical

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgwake/pgwake/internal/await"
	"github.com/pgwake/pgwake/internal/pg"
)

const (
	// inboxLimit is how much is received ahead of the reader.
	inboxLimit = 2 << 20
	// deferLimit is how much of put-off transactions is kept in memory. Past it
	// the walsender is replaced, and sends them again.
	deferLimit  = 16 << 20
	statusEvery = 500 * time.Millisecond
)

// walsender is a replication connection in its streaming state. One goroutine
// receives and another reports, so the server hears from us however long the
// reader is busy.
type walsender struct {
	conn      *pgconn.PgConn
	decoder   decoder
	started   time.Time
	confirmed atomic.Uint64

	// unread holds messages taken from the inbox, and spare the buffer that they are in.
	unread, spare []byte
	// tx is the transaction in which the last read ended. If that was midway, as
	// on modes.ErrBehind, unread starts with a change whose begin has been consumed.
	tx transaction

	mu sync.Mutex
	// inbox holds messages, each after its length. Everything before sent has arrived.
	inbox []byte
	sent  uint64
	err   error

	wake, arrived, room, ask chan struct{}
	stopping, reported       chan struct{}
	received                 sync.WaitGroup
}

func startWalsender(ctx context.Context, conn *pgconn.PgConn, slot string, d decoder, from, confirmed uint64, wake chan struct{}) (*walsender, error) {
	var options pglogrepl.StartReplicationOptions
	for _, option := range d.options() {
		options.PluginArgs = append(options.PluginArgs, fmt.Sprintf(`"%s" '%s'`, option[0], option[1]))
	}
	if err := pglogrepl.StartReplication(ctx, conn, slot, pglogrepl.LSN(from), options); err != nil {
		pg.Close(conn)
		return nil, err
	}
	w := &walsender{conn: conn, decoder: d, started: time.Now(), wake: wake,
		arrived: make(chan struct{}, 1), room: make(chan struct{}, 1), ask: make(chan struct{}, 1),
		stopping: make(chan struct{}), reported: make(chan struct{})}
	w.confirmed.Store(confirmed)
	w.received.Go(func() { w.fail(w.receive()) })
	go func() {
		defer close(w.reported)
		w.fail(w.report())
	}()
	return w, nil
}

func (w *walsender) fail(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil {
		w.err = err
	}
	await.Signal(w.arrived)
	await.Signal(w.wake)
}

func (w *walsender) receive() error {
	for {
		message, err := w.conn.Frontend().Receive()
		if err != nil {
			return err
		}
		switch message := message.(type) {
		case *pgproto3.CopyData:
			if err := w.store(message.Data); err != nil {
				return err
			}
		case *pgproto3.ErrorResponse:
			return pgconn.ErrorResponseToPgError(message)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			return fmt.Errorf("the server ended the replication stream: %w", io.EOF)
		}
	}
}

func (w *walsender) store(data []byte) error {
	if len(data) > 0 && data[0] == pglogrepl.PrimaryKeepaliveMessageByteID {
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		w.mu.Lock()
		w.sent = max(w.sent, uint64(keepalive.ServerWALEnd))
		w.mu.Unlock()
		await.Signal(w.arrived)
		if keepalive.ReplyRequested { // a server that is shutting down waits for us to confirm, or leave
			await.Signal(w.wake)
		}
		return err
	}
	xlog, err := pglogrepl.ParseXLogData(data[min(1, len(data)):])
	if err != nil {
		return err
	}
	w.mu.Lock()
	w.inbox = append(binary.BigEndian.AppendUint32(w.inbox, uint32(len(xlog.WALData))), xlog.WALData...)
	full := len(w.inbox) > inboxLimit
	w.mu.Unlock()
	await.Signal(w.arrived)
	await.Signal(w.wake)
	if full {
		select {
		case <-w.room:
		case <-w.stopping:
		}
	}
	return nil
}

// report tells the server what is durable, and asks how far it has sent.
func (w *walsender) report() error {
	ticker := time.NewTicker(statusEvery)
	defer ticker.Stop()
	for last := false; !last; {
		select {
		case <-ticker.C:
		case <-w.ask:
		case <-w.stopping:
			last = true
		}
		// All three positions are the confirmed one, which is never zero.
		status := pglogrepl.StandbyStatusUpdate{WALWritePosition: pglogrepl.LSN(w.confirmed.Load()), ReplyRequested: true}
		if err := pglogrepl.SendStandbyStatusUpdate(context.Background(), w.conn, status); err != nil {
			return err
		}
	}
	// The server takes the last report, then this, and hangs up.
	w.conn.Frontend().Send(&pgproto3.Terminate{})
	return w.conn.Frontend().Flush()
}

func (w *walsender) stop() {
	_ = w.conn.Conn().SetDeadline(time.Now().Add(time.Second))
	close(w.stopping)
	<-w.reported
	w.received.Wait()
	_ = w.conn.Conn().Close() // nothing more is wanted of it
}

// take moves the inbox to unread, which must be empty, and returns the LSN
// before which everything is then in unread.
func (w *walsender) take() (sent uint64, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if cap(w.spare) > 4*inboxLimit {
		w.spare = nil
	}
	w.unread, w.spare, w.inbox = w.inbox, w.inbox, w.spare[:0]
	await.Signal(w.room)
	if len(w.unread) == 0 {
		return w.sent, w.err
	}
	return w.sent, nil
}

// read feeds r until it has reached its cut or, if that need not be exact,
// until it has had the whole transactions that have arrived. overflowed says
// that put-off transactions were dropped, so the walsender is of no more use.
func (w *walsender) read(ctx context.Context, r *reading) (overflowed bool, err error) {
	var deferred []byte
	r.tx = w.tx
	defer func() {
		w.tx = r.tx
		if len(deferred) > 0 {
			w.unread = append(deferred, w.unread...)
		}
		if len(w.unread) > 0 {
			await.Signal(w.wake)
		}
	}()
	for sent, pause := uint64(0), time.Millisecond; ; {
		for len(w.unread) > 0 {
			message := w.unread[:4+binary.BigEndian.Uint32(w.unread)]
			if err := r.handle(w.decoder, message[4:]); errors.Is(err, errStop) {
				return overflowed, nil
			} else if err != nil {
				return r.anyDeferred, err // they cannot be put back into the middle of a transaction
			}
			overflowed = overflowed || len(deferred) > deferLimit
			if r.tx.deferred && !overflowed {
				deferred = append(deferred, message...)
			}
			w.unread = w.unread[len(message):]
		}
		r.reach(sent)
		if sent, err = w.take(); err != nil {
			return false, err
		}
		if len(w.unread) > 0 {
			continue
		}
		r.reach(sent)
		if !r.tx.open && (!r.cut.Exact || sent >= r.cut.LSN) {
			return overflowed, nil
		}
		select {
		case <-ctx.Done():
			return false, context.Cause(ctx)
		case <-w.arrived:
		case <-time.After(pause):
			await.Signal(w.ask)
			pause = min(2*pause, statusEvery)
		}
	}
}
