package pgwake

import (
	"errors"
	"time"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/await"
	"github.com/pgwake/pgwake/internal/pg"
	track "github.com/pgwake/pgwake/internal/tables"
	"github.com/pgwake/pgwake/modes"
)

// ticker paces the polls. In a tick, every table that the feed does not carry
// is polled once; when it ends, all that was committed at its start is logged.
type ticker struct {
	// tick numbers the ticks, and ticking says that the last has not ended.
	tick    int
	ticking bool
	tickAt  moment
	// pollTime is what its polls have taken.
	pollTime time.Duration
	// nextTick and nextRound are when those are due.
	nextTick, nextRound time.Time
	// fenced says that some table has new writers to wait for.
	fenced bool
}

// serve works until the stream is level or, if it follows, until it fails.
func (c *session) serve() error {
	began := time.Now()
	for _, r := range c.pending {
		r.started = false
	}
	for {
		if err := c.startRequests(); err != nil {
			return err
		}
		busy, err := c.round()
		if err != nil {
			return err
		}
		c.reached = true
		c.noteFailure(nil)
		if c.answerFinished() || busy {
			continue
		}
		if c.follow {
			err = c.idle()
		} else if done, failure := c.finish(began); done {
			return failure
		}
		if err != nil {
			return err
		}
	}
}

// finish ends a sync that has nothing left to do, unless waiting may mend a
// table, or a sink turns out to need seeding.
func (c *session) finish(began time.Time) (done bool, err error) {
	var failures []error
	for _, t := range c.tables.Live {
		if pg.Locked(t.Err) && time.Since(began) < c.options.RetryFor {
			return !await.Pause(c.ctx, time.Until(t.RetryAt)), c.ctx.Err()
		}
		failures = append(failures, t.Err)
	}
	if err := c.journal.Tidy(); err != nil { // while the sinks are still at work
		return true, err
	}
	failures = append(failures, c.hub.Drain(c.ctx, "", c.options.RetryFor))
	if c.acceptRequests(); c.ctx.Err() == nil && (len(c.pending) > 0 || c.nextJob() != nil || len(c.notices()) > 0) {
		return false, nil
	}
	if err := errors.Join(failures...); err != nil {
		return true, incomplete{err}
	}
	return true, nil
}

// idle waits until a round is due, passing on the feed's changes as they come.
func (c *session) idle() error {
	timer := time.NewTimer(time.Until(c.nextRound))
	defer timer.Stop()
	for {
		select {
		case <-c.feed.Wake():
			if err := c.liveRound(); errors.Is(err, modes.ErrBehind) {
				return nil
			} else if err != nil {
				return err
			}
		case r := <-c.requests:
			c.pending = append(c.pending, r)
			return nil
		case <-c.hub.Wake():
			return nil
		case <-timer.C:
			return nil
		case <-c.ctx.Done():
			return c.ctx.Err()
		}
	}
}

// livePace is the least time between live rounds, so that a busy source is
// asked for a snapshot, and the store synced, once for many transactions.
const livePace = 2 * time.Millisecond

// liveRound passes on what the feed has received. DDL on a table shows in the
// feed itself, so of the catalog only the types are checked.
func (c *session) liveRound() error {
	began, before := time.Now(), c.Position.LSN
	m, err := c.begin("", "''", "commit")
	if err != nil {
		return err
	}
	if m.typesStamp != c.typesStamp || !c.hasFeed() {
		return modes.ErrBehind
	}
	m.Exact, c.surveyed = false, false
	if err := c.read(m.Cut); err != nil {
		return err
	}
	if c.journal.Records() > 0 || c.journal.Open() {
		if err := c.Commit(false); err != nil {
			return err
		}
		if err := c.feed.Confirm(c.ctx, c.Position); err != nil {
			return err
		}
	}
	if c.surveyed || c.anyTable((*track.Table).Indebted) && c.nextJob() != nil {
		return modes.ErrBehind
	}
	pace := livePace
	if c.Position.LSN == before { // the next transaction is not visible yet
		pace *= 2
	}
	await.Pause(c.ctx, pace-time.Since(began))
	return nil
}

func (c *session) anyTable(test func(*track.Table) bool) bool {
	for _, t := range c.tables.Live {
		if test(t) {
			return true
		}
	}
	return false
}

// round does a share of all kinds of work, and reports whether more is due.
func (c *session) round() (busy bool, err error) {
	began := time.Now()
	if err := c.ensureFeed(); err != nil {
		return false, err
	}
	m, err := c.surveyNow()
	if err != nil {
		return false, err
	}
	if tried, err := c.cover(); err != nil {
		return false, err
	} else if tried {
		coverAt := c.coverAt
		if m, err = c.surveyNow(); err != nil {
			return false, err
		}
		if len(c.uncovered) > 0 {
			c.coverAt = coverAt
		}
	}
	c.nextRound = time.Now().Add(max(c.options.Interval, min(20*time.Since(began), 10*time.Second)))
	if err := c.read(m.Cut); err != nil {
		return false, err
	}
	if !c.ticking && !began.Before(c.nextTick) && (c.follow || c.tick == 0) || c.tickWanted() {
		c.startTick(m)
	}
	if busy, err = c.work(); err != nil {
		return false, err
	}
	if err := c.sendNotices(c.origin(m)); err != nil {
		return false, err
	}
	if c.ticking && !c.anyTable(c.pollDue) {
		c.endTick()
	}
	if err := c.commit(false); err != nil {
		return false, err
	}
	c.publish(true)
	if c.hasFeed() {
		err = c.feed.Confirm(c.ctx, c.Position)
	}
	if c.lockConn != nil && err == nil {
		err = c.lockConn.Ping(c.ctx)
	}
	return busy, err
}

// read logs the feed's changes up to a cut.
func (c *session) read(cut modes.Cut) error {
	if !c.hasFeed() {
		return nil
	}
	if goal := c.Position.Goal; goal != nil {
		if err := c.readTo(*goal); err != nil {
			return err
		}
	}
	return c.readTo(cut)
}

func (c *session) readTo(cut modes.Cut) error {
	if err := c.feed.Read(c.ctx, cut, &c.Position, c.applier); err != nil {
		return err
	}
	if err := c.applier.Settle(); err != nil {
		return err
	}
	if cut.Exact {
		c.Position.Snapshot, c.Position.Goal, c.Position.Done = cut.Snapshot, nil, [2]uint64{}
	}
	return nil
}

func (c *session) startTick(m moment) {
	c.tick, c.ticking, c.tickAt, c.pollTime = c.tick+1, true, m, 0
	if schedule := c.options.Reconcile; schedule != nil && !schedule.Next(c.ReconciledAt).After(time.Now()) {
		c.options.Log.Info("comparing every table in full, as scheduled")
		c.ReconciledAt = time.Now()
		c.oweCheck("the scheduled comparison found changes that had been missed")
	}
}

func (c *session) endTick() {
	c.ticking = false
	if !c.anyTable(func(t *track.Table) bool { return t.Err != nil }) {
		c.CurrentAt = c.tickAt.time
	}
	// Scans take at most a fifth of the time.
	c.nextTick = time.Now().Add(4 * c.pollTime)
	if c.Mode == event.Xmin && c.nextTick.After(c.nextRound) {
		c.nextRound = time.Now().Add(min(4*c.pollTime, 30*time.Second))
	}
}
