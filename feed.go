package pgwake

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"go.uber.org/zap"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/assemble"
	"github.com/pgwake/pgwake/internal/await"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/modes"
	"github.com/pgwake/pgwake/modes/logical"
	"github.com/pgwake/pgwake/modes/trigger"
	"github.com/pgwake/pgwake/modes/xmin"
)

type connector = func(context.Context) (*pgx.Conn, error)

func newFeed(ctx context.Context, connect connector, mode event.Mode, config logical.Config, maxQueue int64) (modes.Feed, error) {
	if mode == event.Xmin {
		return xmin.Feed{}, nil
	}
	conn, err := connect(ctx)
	if err != nil {
		return nil, err
	}
	if mode == event.Trigger {
		return trigger.New(conn, config.Names, maxQueue), nil
	}
	return logical.New(conn, config), nil
}

func dropFeed(ctx context.Context, connect connector, mode event.Mode, names catalog.Names) ([]string, error) {
	feed, err := newFeed(ctx, connect, mode, logical.Config{Names: names}, 0)
	if err != nil {
		return nil, err
	}
	defer feed.Close()
	return feed.Drop(ctx)
}

func (c *session) newFeed(mode event.Mode) (modes.Feed, error) {
	return newFeed(c.ctx, c.Source, mode, logical.Config{
		Names: c.names, Plugin: c.Plugin, Temporary: c.TemporarySlot, Follow: c.follow, ReconnectEvery: c.options.ReconnectEvery,
		Replication: func(ctx context.Context) (*pgconn.PgConn, error) {
			return pg.ConnectReplication(ctx, c.options.Source, c.Name)
		},
	}, c.Limits.Queue)
}

func (c *session) openFeed() (err error) {
	c.applier = assemble.New(c, c.tables, &c.Position)
	if c.feed, err = c.newFeed(c.Mode); err != nil || !c.hasFeed() {
		return err
	}
	return c.feed.Check(c.ctx, c.Position)
}

// hasFeed reports whether the feed's objects are made. Until they are, every table is polled.
func (c *session) hasFeed() bool { return c.Position.Token != "" }

func (c *session) ensureFeed() error {
	if c.unbounded = ""; c.Mode == event.Logical && !c.TemporarySlot && !c.facts.SlotBounded {
		c.unbounded = c.names.Slot
	}
	if c.hasFeed() || time.Now().Before(c.createAt) {
		return nil
	}
	began := time.Now()
	position, err := c.feed.Create(c.ctx)
	if notYet, ok := errors.AsType[*modes.NotYetError](err); ok {
		c.options.Log.Warn("polling for now", zap.String("why", notYet.Why))
		c.createAt = time.Now().Add(time.Since(began))
		if !c.follow {
			c.createAt = time.Now().Add(time.Hour)
		}
		for _, t := range c.tables.Live {
			t.Why, t.Fix = notYet.Why, "let that transaction finish, or end it"
		}
		return nil
	}
	if err != nil {
		return err
	}
	m, err := c.begin("", "''", "commit")
	if err != nil {
		return err
	}
	position.Snapshot, c.revised = m.Snapshot, false
	c.Position = position
	return c.commit(c.journal.Open())
}

// dropLeftovers removes the objects of modes that the stream has left, or did not reach.
func (c *session) dropLeftovers() error {
	for _, mode := range slices.Clone(c.Leftover) {
		if mode != c.Mode {
			if _, err := dropFeed(c.ctx, c.Source, mode, c.names); err != nil {
				c.options.Log.Warn("what "+string(mode)+" mode made on the source could not be removed, and may fill its disk; "+
					"pgwake tries again at each start, or run pgwake teardown as a role that may", zap.Error(err))
				continue
			}
		}
		c.Leftover = slices.DeleteFunc(c.Leftover, func(m event.Mode) bool { return m == mode })
	}
	return c.ctx.Err()
}

var errWALCeiling = &modes.Gap{Cause: "the slot kept more WAL than --max-wal, so it was let go"}

// guardEvery is how often the WAL that the slot keeps is measured.
const guardEvery = 2 * time.Second

// guard ends the session if its slot keeps too much WAL. It has a connection of
// its own, since the reason may be that the session is stuck.
func (c *session) guard() {
	var conn *pgx.Conn
	defer func() {
		if conn != nil {
			pg.Close(conn)
		}
	}()
	// A backlog that is being worked off is no reason; only one that stays and grows.
	var first int64
	var over int
	for await.Pause(c.ctx, guardEvery) {
		view := c.Status()
		if view.Position.Slot == "" {
			continue
		}
		var err error
		if conn == nil || conn.IsClosed() {
			if conn, err = c.Source(c.ctx); err != nil {
				continue // the session will find out for itself
			}
		}
		retained, err := logical.Retained(c.ctx, conn, view.Position.Slot)
		switch {
		case err != nil:
		case retained <= view.Limits.WAL || over > 0 && retained < first:
			over = 0
		case over == 0:
			first, over = retained, 1
		case over < 3:
			over++
		case retained > first+view.Limits.WAL/16:
			c.cancel(errWALCeiling)
		}
	}
}
