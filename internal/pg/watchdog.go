package pg

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake/internal/await"
)

// quietLimit is how long a link may be quiet before the server is asked about it.
const quietLimit = 10 * time.Second

var errSilent = errors.New("the connection to the server went silent")

// watch makes config's connections fail when their link goes silent.
//
// A read deadline would be simpler, but a scan of a large table is rightly
// quiet for minutes, and TCP keepalives are answered by a stuck proxy. So a
// second connection asks the server whether it is working for the first.
func watch(config *pgx.ConnConfig) {
	probe, dial := config.Copy(), config.DialFunc
	name := probe.RuntimeParams["application_name"]
	probe.RuntimeParams["application_name"] = "pgwake watchdog"
	probe.ConnectTimeout = quietLimit / 2
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		open, stopWatching := context.WithCancel(context.Background())
		watched := &watchedConn{Conn: conn, stopWatching: stopWatching}
		go watched.closeIfSilent(open, probe, name)
		return watched, nil
	}
}

// working reports whether the server may be busy for the session with this name.
func working(ctx context.Context, probe *pgx.ConnConfig, applicationName string) bool {
	ctx, cancel := context.WithTimeout(ctx, quietLimit)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, probe)
	if err != nil {
		return Code(err) != "" // a refusal, as at a connection limit, proves nothing
	}
	defer Close(conn)
	var busy bool
	err = conn.QueryRow(ctx, `select exists (select from pg_catalog.pg_stat_activity where application_name = $1
		and state not like 'idle%' and wait_event_type is distinct from 'Client')`, applicationName).Scan(&busy)
	return busy || Code(err) != ""
}

type watchedConn struct {
	net.Conn
	// waiting and finished count calls of Read and Write.
	waiting, finished atomic.Int64
	silent            atomic.Bool
	stopWatching      context.CancelFunc
}

func (c *watchedConn) Read(p []byte) (int, error)  { return c.count(c.Conn.Read, p) }
func (c *watchedConn) Write(p []byte) (int, error) { return c.count(c.Conn.Write, p) }

func (c *watchedConn) count(transfer func([]byte) (int, error), p []byte) (int, error) {
	c.waiting.Add(1)
	n, err := transfer(p)
	c.waiting.Add(-1)
	c.finished.Add(1)
	if err != nil && c.silent.Load() {
		err = errSilent
	}
	return n, err
}

func (c *watchedConn) Close() error {
	c.stopWatching()
	return c.Conn.Close()
}

func (c *watchedConn) closeIfSilent(ctx context.Context, probe *pgx.ConnConfig, applicationName string) {
	for {
		before := c.finished.Load()
		stalled := func() bool { return c.waiting.Load() > 0 && c.finished.Load() == before }
		wasStalled := stalled()
		if !await.Pause(ctx, quietLimit) {
			return
		}
		if !wasStalled || !stalled() || working(ctx, probe, applicationName) {
			continue
		}
		// The pause lets an answer arrive that was sent just before the probe.
		if await.Pause(ctx, time.Second) && stalled() {
			c.silent.Store(true)
			_ = c.Close()
		}
	}
}
