package capture

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/zeebo/xxh3"

	"github.com/pgwake/pgwake/internal/await"
	"github.com/pgwake/pgwake/internal/pg"
)

// lockClass is "pgwk", the first half of every stream's advisory lock.
const lockClass = 0x7067776b

// keepAliveSQL helps the server to notice a lock's holder that has died. Not all servers have all these settings.
const keepAliveSQL = `select set_config(name, value, false) from pg_catalog.pg_settings join (values
	('tcp_keepalives_idle', '20'), ('tcp_keepalives_interval', '5'), ('tcp_keepalives_count', '4'),
	('client_connection_check_interval', '500'), ('idle_session_timeout', '0')) wanted(name, value) using (name)`

// lock takes an advisory lock on the stream's name, so that two processes cannot
// feed it, wherever they run. Behind a pooler only an open transaction can hold
// one, which takes a connection of its own.
func (s *source) lock(ctx context.Context) error {
	pooled, err := pg.Pooled(ctx, s.conn)
	if err != nil {
		return err
	}
	if !pooled {
		_, _ = s.conn.Exec(ctx, keepAliveSQL)
		return s.acquire(ctx, s.conn, "pg_try_advisory_lock")
	}
	if s.lockHolder, err = s.connect(ctx); err != nil {
		return err
	}
	if err := pg.Begin(ctx, s.lockHolder, pg.Write); err != nil {
		return err
	}
	return s.acquire(ctx, s.lockHolder, "pg_try_advisory_xact_lock")
}

func (s *source) acquire(ctx context.Context, conn *pgx.Conn, function string) error {
	key := int32(xxh3.HashString(s.name) >> 33)
	for deadline := time.Now().Add(2 * time.Second); ; {
		// As a script: a portal left open would hold a snapshot, and so hold back vacuum.
		rows, err := pg.Script(ctx, conn, fmt.Sprintf("select pg_catalog.%s(%d, %d)", function, lockClass, key),
			fmt.Sprintf(`select pid, application_name from pg_catalog.pg_locks l join pg_catalog.pg_stat_activity a using (pid)
				where locktype = 'advisory' and classid = %d and objid = %d and datname = current_database()`, lockClass, key))
		if err != nil || rows[0][0] == "t" {
			return err
		}
		if len(rows) > 1 {
			pid, _ := strconv.Atoi(rows[1][0])
			holder := rows[1][1]
			if s.owner.Owns(holder) { // an earlier session, whose end the server never heard of
				_, _ = conn.Exec(ctx, "select pg_catalog.pg_terminate_backend($1)", pid)
			}
			if time.Now().After(deadline) {
				return fmt.Errorf("stream %q is being fed by %q (server pid %d); stop that first, or give this stream another Options.Name", s.name, holder, pid)
			}
		}
		if !await.Pause(ctx, 50*time.Millisecond) {
			return ctx.Err()
		}
	}
}

// checkLock fails if the connection that holds the lock, and does nothing else, has been lost.
func (s *source) checkLock(ctx context.Context) error {
	if s.lockHolder == nil {
		return nil
	}
	return s.lockHolder.Ping(ctx)
}
