// Package pipeline is the sink's connection. It queues statements and sends them
// in one round trip when an answer is needed. It prepares none by name, so it
// also works through a transaction pooler.
//
// A statement's error arrives with some later answer, and aborts the transaction.
// So a Conn keeps its first error, as a bufio.Writer does: from then on it sends
// nothing, COMMIT included, and every answer is a zero value. Code that builds
// SQL need not check, and whoever owns the transaction asks [Conn.Err].
package pipeline

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgwake/pgwake/sinks"
)

// Conn queues statements for Raw.
type Conn struct {
	Raw *pgx.Conn
	// About names what the next statements concern, for their errors.
	About string

	err error
	// queued and running describe the statements in batch, and those in results.
	batch           pgconn.Batch
	results         *pgconn.MultiResultReader
	queued, running []subject
}

// Err returns the first error.
func (c *Conn) Err() error { return c.err }

// Fail records err, unless there was an earlier one.
func (c *Conn) Fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// Refuse fails with an error that only the user can mend.
func (c *Conn) Refuse(format string, args ...any) { c.Fail(Refusal(format, args...)) }

// Refusal returns an error that only the user can mend.
func Refusal(format string, args ...any) error {
	return &sinks.RefusedError{Err: fmt.Errorf(format, args...)}
}

// Queue adds a statement. A string argument is sent as it is, and any other as JSON.
func (c *Conn) Queue(sql string, args ...any) {
	values := make([][]byte, len(args))
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			values[i] = []byte(text)
			continue
		}
		var err error
		values[i], err = json.Marshal(arg)
		c.Fail(err)
	}
	c.queue(subject{name: c.About}, sql, values, nil, pgx.TextFormatCode)
}

// QueueRows adds a statement that writes rows, with binary arguments of these types.
// If the server refuses a value, the error names the suspect columns in its place.
func (c *Conn) QueueRows(sql string, values [][]byte, types []uint32, suspects []string) {
	c.queue(subject{c.About, true, suspects}, sql, values, types, pgx.BinaryFormatCode)
}

func (c *Conn) queue(about subject, sql string, values [][]byte, types []uint32, format int16) {
	if c.err == nil {
		c.batch.ExecParams(sql, values, types, []int16{format}, nil)
		c.queued = append(c.queued, about)
	}
}

// Copy runs what is queued and then a COPY FROM STDIN. suspects are as for QueueRows.
func (c *Conn) Copy(ctx context.Context, sql string, rows io.Reader, suspects []string) {
	c.Sync(ctx)
	if c.err == nil {
		_, err := c.Raw.PgConn().CopyFrom(ctx, rows, sql)
		c.err = subject{c.About, true, suspects}.wrap(err)
	}
}

// Send starts what is queued, and does not wait for it.
func (c *Conn) Send(ctx context.Context) {
	c.receive()
	if c.err != nil || len(c.queued) == 0 {
		return
	}
	c.results = c.Raw.PgConn().ExecBatch(ctx, &c.batch)
	c.running = c.queued
	c.batch, c.queued = pgconn.Batch{}, nil
}

// receive waits for the running statements, and returns the last one's rows.
func (c *Conn) receive() (rows [][][]byte) {
	if c.results == nil {
		return nil
	}
	succeeded := 0
	for c.results.NextResult() {
		result := c.results.ResultReader().Read()
		if result.Err == nil {
			succeeded++
		}
		rows = result.Rows
	}
	c.Fail(c.running[min(succeeded, len(c.running)-1)].wrap(c.results.Close()))
	c.results = nil
	return rows
}

// Sync runs what is queued, and waits for it.
func (c *Conn) Sync(ctx context.Context) {
	c.Send(ctx)
	c.receive()
}

// Exec runs what is queued and one more statement.
func (c *Conn) Exec(ctx context.Context, sql string, args ...any) {
	c.Queue(sql, args...)
	c.Sync(ctx)
}

// Ask runs what is queued and then a query for one JSON value. No row, NULL and
// failure all give the zero T.
func Ask[T any](ctx context.Context, c *Conn, sql string, args ...any) (answer T) {
	c.Queue(sql, args...)
	c.Send(ctx)
	rows := c.receive()
	if c.err == nil && len(rows) > 0 && len(rows[0][0]) > 0 {
		c.err = json.Unmarshal(rows[0][0], &answer)
	}
	return answer
}
