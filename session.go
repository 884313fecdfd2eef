package pgwake

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/detect"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/assemble"
	"github.com/pgwake/pgwake/internal/pg"
	track "github.com/pgwake/pgwake/internal/tables"
	"github.com/pgwake/pgwake/modes"
	"github.com/pgwake/pgwake/modes/logical"
	"github.com/pgwake/pgwake/status"
)

// session is a stream while it is connected to its source.
type session struct {
	*Stream
	// ctx ends with the session, for a cause if the guard cancels it.
	ctx    context.Context // the feed's callbacks have none of their own
	cancel context.CancelCauseFunc
	// follow says that it goes on, rather than ending once it is level.
	follow bool

	// conn takes cuts and polls. helper and lockConn are opened if needed.
	conn, helper, lockConn *pgx.Conn
	guarding               sync.WaitGroup
	server                 server
	names                  catalog.Names
	// facts is nil if only xmin mode is in question.
	facts   *detect.Facts
	feed    modes.Feed
	applier *assemble.Applier

	// catalog is the source's tables as of stamp.
	catalog    []*catalog.Table
	stamp      string
	revised    bool
	typesSQL   string
	typesStamp string
	// misfitAt is the typesStamp under which a poll last read a value that did not fit.
	misfitAt string
	// surveyed says that the catalog was checked at or after the cut being read.
	surveyed bool

	// The feed is made, or made to cover the tables, at these times; zero is never.
	createAt, coverAt time.Time
	coverPause        time.Duration
	uncovered         map[uint32]error

	ticker
}

func (c *session) open() (err error) {
	c.typesSQL, c.journal.Pause = "''", c.checkpointIfFull
	if c.ID != "" {
		// Sinks can have what is in the log even while the source is away.
		if err := c.startSinks(); err != nil {
			return err
		}
	}
	if err := c.upgrade(); err != nil {
		return err
	}
	if c.conn, err = c.Source(c.ctx); err != nil {
		return err
	}
	if err := c.identify(); err != nil {
		return err
	}
	choices, err := c.firstLook()
	if err != nil {
		return err
	}
	target, err := c.chooseMode(choices)
	if err != nil {
		return err
	}
	if c.ID == "" {
		if err := c.found(target); err != nil {
			return err
		}
	}
	for _, t := range c.tables.Live {
		if t.Unsettled {
			if err := c.tables.Fold(t, t.Seen, "pgwake stopped while changes were waiting to be put in order"); err != nil {
				return err
			}
		}
	}
	if err := c.openFeed(); err != nil {
		return err
	}
	c.guarding.Go(c.guard)
	if err := c.reach(target); err != nil {
		return err
	}
	c.asked = ""
	return c.dropLeftovers()
}

func (c *session) startSinks() error {
	return c.hub.Start(c.options.Sinks, c.env(), c.options.Selection != nil)
}

func (c *session) close() {
	c.cancel(nil)
	c.guarding.Wait()
	if c.feed != nil {
		c.feed.Close()
	}
	for _, conn := range []*pgx.Conn{c.helper, c.conn, c.lockConn} {
		if conn != nil {
			pg.Close(conn)
		}
	}
}

func (c *session) heard() { c.amend(func(v *status.Stream) { v.HeardAt = time.Now() }) }

// commitSize is how much gathers before a commit. Half of it suffices between
// transactions, so that few commits fall within one.
const commitSize = 4 << 20

// Full reports whether enough has gathered to commit.
func (c *session) Full(pending int, open bool) bool {
	size := c.journal.Size() + pending
	return size >= commitSize || !open && size >= commitSize/2
}

// Commit saves the book, and Checkpoint does so without waiting for the disk.
func (c *session) Commit(open bool) error { return c.commit(open || c.healing()) }
func (c *session) Checkpoint(open bool) error {
	return c.commitBy(c.journal.CommitAsync, open || c.healing())
}

// healing reports whether the log must stay open, as the transactions that the
// feed gave lack their part in a table that is being healed.
func (c *session) healing() bool {
	return c.anyTable(func(t *track.Table) bool { return t.Indebted() && t.Err == nil && !t.Copying })
}

func (c *session) commit(open bool) error { return c.commitBy(c.journal.Commit, open) }

func (c *session) commitBy(commit func(open bool) error, open bool) error {
	if err := c.saveBy(commit, open); err != nil {
		return err
	}
	c.heard()
	if err := c.hub.Dead(); err != nil {
		return fatal{err}
	}
	return c.hub.WaitForRoom(c.ctx)
}

// checkpointIfFull commits in the middle of a poll, if enough has gathered.
func (c *session) checkpointIfFull() error {
	if !c.Full(0, true) {
		return nil
	}
	return c.Checkpoint(true)
}

// Helper returns a spare connection.
func (c *session) Helper() (_ context.Context, _ *pgx.Conn, err error) {
	if c.helper == nil {
		c.helper, err = c.Source(c.ctx)
	}
	return c.ctx, c.helper, err
}

// Encoding is the source's server_encoding.
func (c *session) Encoding() string { return pg.Encoding(c.conn) }

func (c *session) origin(m moment) event.Origin { return event.Origin{Time: m.time.UnixMicro()} }

func (c *session) settings() track.Settings {
	return track.Settings{Source: c.Identity, Before: c.memory.Selection.Before, MaskKey: c.options.MaskKey,
		Silent: c.options.NoSnapshot && c.Reselected, ByStatement: c.Mode == event.Trigger, ByName: c.Mode == event.Logical && c.Plugin == logical.Wal2json}
}
