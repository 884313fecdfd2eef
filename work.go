package pgwake

import (
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/pgwake/pgwake/detect"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/await"
	"github.com/pgwake/pgwake/internal/pg"
	track "github.com/pgwake/pgwake/internal/tables"
	"github.com/pgwake/pgwake/modes"
)

// workShare is how long tables are worked on before the feed is read again.
const workShare = time.Second

// job is the next thing to do for one table.
type job struct {
	table *track.Table
	run   func(*track.Table) error
}

// work does jobs for a while, and reports whether more are due.
func (c *session) work() (busy bool, err error) {
	if c.fenced {
		if err := c.awaitFences(c.tables.Live, time.Second); err != nil {
			return false, err
		}
	}
	for deadline := time.Now().Add(workShare); ; {
		j := c.nextJob()
		if j == nil || time.Now().After(deadline) && !j.table.Indebted() {
			return j != nil, nil
		}
		if c.glanceable(j.table) {
			if tables := c.nextGlance(); tables != nil {
				began := time.Now()
				if err := c.glance(tables); err != nil {
					return false, err
				}
				c.pollTime += time.Since(began)
				continue
			}
		}
		err := j.run(j.table)
		if errors.Is(err, errMoved) {
			return true, nil
		}
		if err := c.noteOutcome(j.table, err); err != nil {
			return false, err
		}
		if c.journal.Records() > 0 || c.journal.Open() {
			if err := c.Checkpoint(false); err != nil {
				return false, err
			}
		}
	}
}

// nextJob puts healing first, then polls, so that neither waits for a long copy.
func (c *session) nextJob() *job {
	var poll, other *job
	now := time.Now()
	for _, t := range c.tables.Live {
		switch {
		case t.Err != nil && (now.Before(t.RetryAt) || !c.follow && !pg.Locked(t.Err) && !t.RetryAt.IsZero()):
		case t.Indebted() && !t.Copying:
			return &job{t, c.poll}
		case poll != nil:
		case c.pollDue(t) || t.Owed.Audit != "" && !t.Copying:
			poll = &job{t, c.poll}
		case other != nil:
		case t.Copying || t.Sweep != nil || t.Owed.Check != "" || len(t.Backfills) > 0 || t.OldHashes:
			other = &job{t, c.sweep}
		case c.hub.NeedsSeed(t.Shape()):
			other = &job{t, c.seed}
		}
	}
	if poll != nil {
		return poll
	}
	return other
}

// pollDue reports whether a table has yet to be polled in this tick.
func (c *session) pollDue(t *track.Table) bool {
	if t.Tick >= c.tick || t.Copying || t.Err != nil && time.Now().Before(t.RetryAt) {
		return false
	}
	if c.refilterDue(t) {
		return true
	}
	if t.Joined && (!t.Mark.Bypassable || c.follow && time.Now().Before(t.AuditAt)) {
		return false
	}
	now := c.tickAt.Snapshot
	return !c.seen(t, now) || t.Err != nil || !t.Joined && t.Cleared(now)
}

// seen reports whether a snapshot sees no more than the table's last did. A
// standby's hides which of the transactions between its bounds have ended.
func (c *session) seen(t *track.Table, now modes.Snapshot) bool {
	return t.Seen.Compare(now) >= 0 && (!c.server.Standby || now.Xmin == now.Xmax)
}

// tableError is a failure that concerns one table, which need not stop the others.
type tableError struct{ error }

func (e tableError) Unwrap() error { return e.error }

// blame marks the server's refusal of work on a table as that table's.
func (c *session) blame(t *track.Table, err error) error {
	character := pg.Untranslatable(err)
	err = pg.Discreet(err)
	if pg.Code(err) == "" || pg.Transient(err) && !pg.Locked(err) || c.conn.IsClosed() {
		return err
	}
	pg.Rollback(c.ctx, c.conn)
	switch blocker := detect.Unreadable(t.Source, c.server.Role, t.Hidden); {
	case pg.Locked(err):
		return tableError{pg.NameHolders(c.ctx, c.conn, err, t.Source.String(), append(t.Source.LeafOIDs(), t.Source.OID)...)}
	case blocker != nil:
		return tableError{blocker}
	case character != "":
		return tableError{fmt.Errorf("a value in %s has the character 0x%s, which has no UTF-8 form in the database's encoding; "+
			"mend the rows that this finds, or exclude their column: SELECT ctid FROM %s r WHERE strpos(r::text, convert_from('\\x%[2]s', getdatabaseencoding())) > 0",
			t.Source, character, t.Source.Ident())}
	case t.Filter != "":
		return tableError{fmt.Errorf("reading %s: %w; check its --filter, in which names outside pg_catalog need their schema", t.Source, err)}
	}
	return tableError{fmt.Errorf("reading %s: %w", t.Source, err)}
}

func (c *session) noteOutcome(t *track.Table, err error) error {
	failure, ofTable := errors.AsType[tableError](err)
	if !ofTable {
		if err == nil {
			t.Err = nil
		}
		return err
	}
	if t.Err == nil || t.Err.Error() != failure.Error() {
		if c.follow || pg.Locked(err) {
			c.options.Log.Warn("a table cannot be read; trying again", zap.Error(failure))
		}
	}
	t.Err, t.RetryAt, t.Tick = failure.error, time.Now().Add(max(c.options.Interval, time.Second)), c.tick
	if pg.Locked(err) {
		t.Tick = 0
	}
	return nil
}

// awaitFences gives the tables' earlier writers a while to end, so that the
// tables can join at their first poll.
func (c *session) awaitFences(tables []*track.Table, patience time.Duration) error {
	c.fenced = false
	for deadline := time.Now().Add(patience); c.Mode != event.Xmin && time.Now().Before(deadline); {
		m, err := c.begin("", "''", "commit")
		if err != nil {
			return err
		}
		waiting := false
		for _, t := range tables {
			waiting = waiting || len(t.Fence) > 0 && !t.Cleared(m.Snapshot)
		}
		if !waiting || !await.Pause(c.ctx, 10*time.Millisecond) {
			break
		}
	}
	return nil
}
