package pgwake

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/zeebo/xxh3"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/internal/await"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/modes"
)

// server is what the source says of itself.
type server = catalog.Server

// identify takes the stream's lock, and checks that the source is the database
// that was read, with the same history.
func (c *session) identify() (err error) {
	if c.server, err = describeServer(c.ctx, c.conn); err != nil {
		return err
	}
	if c.lockConn, err = lockStream(c.ctx, c.conn, c.owner, c.Name, c.Source); err != nil {
		return err
	}
	now, was := c.server, c.state
	var snapshot modes.Snapshot
	if err := snapshot.UnmarshalText([]byte(now.Snapshot)); err != nil {
		return err
	}
	// A stream follows its database to a standby, which has the same identity. But
	// an identity without a system identifier says too little for that.
	origin := now.Origin(c.conn)
	another := was.Identity != now.Identity || origin.Anonymous() && !origin.Same(was.origin())
	if was.ID != "" && another && !c.options.AcceptNewSource {
		return fatal{fmt.Errorf("%s is not the database that this stream has been reading; check --source, or if that is intended, "+
			"as after an upgrade or a move, start once with --accept-new-source to send only the differences", pg.Describe(c.options.Source))}
	}
	c.names = catalog.NamesFor(now.Database, c.Name)
	c.Address, c.Database, c.Identity = pg.Describe(c.options.Source), now.Database, now.Identity
	c.Started, c.Recovered, c.Timeline = now.Started, now.Recovered, now.Timeline
	switch {
	case was.ID == "":
	case another:
		c.Newest = 0
		err = c.loseFeed("the source is another database (--accept-new-source)", true)
	case snapshot.Xmax < was.Newest:
		c.Newest = 0
		err = c.loseFeed("the source's history went back: it lost commits in a crash or failover, or was restored", true)
	case was.Started != now.Started || was.Recovered != now.Recovered || was.Timeline != now.Timeline:
		// A restart is usually harmless. But if commits were lost, their ids have
		// been used again and nothing shows it, so the rows are compared.
		c.oweCheck("the source lost commits in a crash, failover or restore")
	}
	if err == nil {
		c.reading.Store(&origin)
	}
	return err
}

func (s state) origin() catalog.Origin {
	return catalog.Origin{Identity: s.Identity, Address: s.Address, Started: s.Started}
}

func describeServer(ctx context.Context, conn *pgx.Conn) (server, error) {
	if err := pg.CheckVersion(conn); err != nil {
		return server{}, fatal{err}
	}
	return catalog.DescribeServer(ctx, conn)
}

// oweCheck has every table compared in full, alongside capture.
func (s *Stream) oweCheck(cause string) {
	for _, t := range s.tables.Live {
		t.Owed.Check = cmp.Or(t.Owed.Check, cause)
		t.Touch()
	}
}

// lockStream takes an advisory lock on the stream's name, so that two
// processes cannot feed it, wherever they run. Behind a pooler only an open
// transaction can hold one, which takes a connection of its own.
func lockStream(ctx context.Context, conn *pgx.Conn, owner pg.Owner, name string, connect func(context.Context) (*pgx.Conn, error)) (holder *pgx.Conn, err error) {
	pooled, err := pg.Pooled(ctx, conn)
	if err != nil {
		return nil, err
	}
	function := "pg_try_advisory_lock"
	if pooled {
		if holder, err = connect(ctx); err != nil {
			return nil, err
		}
		conn, function = holder, "pg_try_advisory_xact_lock"
		if err := pg.Begin(ctx, conn, pg.Write); err != nil {
			return holder, err
		}
	} else {
		// These help the server to notice a holder that has died. Not all servers have all.
		_, _ = conn.Exec(ctx, `select set_config(name, value, false) from pg_catalog.pg_settings join (values
			('tcp_keepalives_idle', '20'), ('tcp_keepalives_interval', '5'), ('tcp_keepalives_count', '4'),
			('client_connection_check_interval', '500'), ('idle_session_timeout', '0')) wanted(name, value) using (name)`)
	}
	key := int32(xxh3.HashString(name) >> 33)
	for deadline := time.Now().Add(2 * time.Second); ; {
		// As a script: a portal left open would hold a snapshot, and so hold back vacuum.
		rows, err := pg.Script(ctx, conn, fmt.Sprintf("select pg_catalog.%s(%d, %d)", function, lockClass, key),
			fmt.Sprintf(`select pid, application_name from pg_catalog.pg_locks l join pg_catalog.pg_stat_activity a using (pid)
				where locktype = 'advisory' and classid = %d and objid = %d and datname = current_database()`, lockClass, key))
		if err != nil || rows[0][0] == "t" {
			return holder, err
		}
		if len(rows) > 1 && owner.Owns(rows[1][1]) {
			// Our own earlier session, whose end the server never heard of.
			pid, _ := strconv.Atoi(rows[1][0])
			_, _ = conn.Exec(ctx, "select pg_catalog.pg_terminate_backend($1)", pid)
		}
		if len(rows) > 1 && time.Now().After(deadline) {
			return holder, fmt.Errorf("stream %q is being fed by %q (server pid %s); stop that first, or give this stream another --name", name, rows[1][1], rows[1][0])
		}
		if !await.Pause(ctx, 50*time.Millisecond) {
			return holder, ctx.Err()
		}
	}
}

// lockClass is "pgwk", the first half of every stream's advisory lock.
const lockClass = 0x7067776b
