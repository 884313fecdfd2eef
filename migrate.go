package pgwake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/detect"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/assemble"
	"github.com/pgwake/pgwake/internal/pg"
	track "github.com/pgwake/pgwake/internal/tables"
	"github.com/pgwake/pgwake/modes"
)

// choice is a mode to be in, and why.
type choice struct {
	mode, pin event.Mode
	why       string
	// forced says that the present mode is no longer possible.
	forced bool
}

var rank = map[event.Mode]int{event.Logical: 3, event.Trigger: 2, event.Xmin: 1}

func (c *session) chooseMode(choices []catalog.Choice) (choice, error) {
	var tables []*catalog.Table
	for _, choice := range choices {
		tables = append(tables, choice.Table)
	}
	return c.decide(tables, cmp.Or(c.asked, c.Pin, Auto))
}

func (c *session) decide(tables []*catalog.Table, asked event.Mode) (next choice, err error) {
	if next = (choice{mode: asked, pin: asked, why: "pinned by --mode or migrate"}); asked == Auto {
		next = choice{mode: c.Mode, why: c.Why}
	}
	// Probing costs a replication connection, which a stream that only polls can do without.
	if next.mode == event.Xmin && (c.Mode == "" || c.Mode == event.Xmin) && (asked != Auto || !c.follow) {
		return next, nil
	}
	if c.facts, err = detect.Probe(c.ctx, c.conn, detect.Request{Source: c.options.Source, Name: c.Name, Plugin: c.Plugin, Tables: tables}); err != nil {
		return next, err
	}
	if refusal := c.facts.Replication; refusal != nil && c.Mode == event.Logical && (refusal.Code == "" || refusal.Code == "57P03") {
		return next, fmt.Errorf("cannot open a replication connection: %s", refusal.Message)
	}
	report := detect.Decide(c.facts)
	next.forced = c.Mode != "" && len(report.Blockers(c.Mode)) > 0
	switch {
	case asked != Auto:
		if blockers := report.Blockers(asked); len(blockers) > 0 {
			return next, fatal{fmt.Errorf("%s mode is not possible: %w (pgwake detect has the whole report)", asked, &blockers[0])}
		}
	case !c.follow && (c.Mode == "" || next.forced):
		next.mode, next.why = report.ScheduledMode, report.ScheduledWhy
	case next.forced || c.follow && rank[report.Mode] >= rank[c.Mode]:
		next.mode, next.why = report.Mode, report.Why
	case c.Pin != "":
		next.why = "an existing stream keeps its mode while it works"
	}
	if next.mode == event.Logical {
		c.Plugin = c.facts.Plugin
	}
	return next, nil
}

// reach moves the stream to a mode at start-up. A move up that is held up is left for the next start.
func (c *session) reach(next choice) error {
	err := c.move(next)
	if _, heldUp := errors.AsType[*modes.NotYetError](err); heldUp && next.pin == "" {
		c.options.Log.Warn("staying in "+string(c.Mode)+" mode for now", zap.Error(err))
		return nil
	}
	if err != nil && next.forced && pg.Code(err) != "" && !pg.Transient(err) {
		return &modes.Gap{Cause: string(c.Mode) + " mode stopped being possible: " + err.Error()}
	}
	if err == nil && !c.reached {
		c.options.Log.Info("capturing in "+string(c.Mode)+" mode", zap.String("source", c.Address), zap.String("why", c.Why))
	}
	return err
}

// Migrate moves the stream to a mode and pins it there, or with Auto unpins it.
func (s *Stream) Migrate(ctx context.Context, to event.Mode) error {
	return s.do(ctx, &request{start: func(c *session) error {
		next, err := c.decide(c.tables.Sources(), to)
		if err != nil {
			return refusal{err}
		}
		err = c.move(next)
		if _, heldUp := errors.AsType[*modes.NotYetError](err); heldUp {
			return refusal{err}
		}
		if err == nil && len(c.Leftover) > 0 {
			return refusal{fmt.Errorf("the stream is in %s mode, but what %s mode made on the source could not be removed, for the reason in the log; "+
				"mend that and run this again", c.Mode, c.Leftover[0])}
		}
		return err
	}})
}

// move takes the stream to another mode. Each step is committed before the next
// touches the source, so a kill leaves the old mode whole, with the new one
// noted as a leftover, or the other way round.
func (c *session) move(next choice) error {
	from, pin := c.Mode, c.Pin
	if c.Pin = next.pin; next.mode == from {
		c.Why = next.why
		return nil
	}
	c.options.Log.Info("moving to "+string(next.mode)+" mode", zap.String("from", string(from)), zap.String("why", next.why))
	c.Leftover = append(c.Leftover, next.mode)
	if err := c.commit(c.journal.Open()); err != nil {
		return err
	}
	feed, err := c.newFeed(next.mode)
	if err != nil {
		return err
	}
	var position modes.Position
	if c.hasFeed() && from != event.Xmin {
		position, err = c.handOver(next, feed)
	}
	if err != nil {
		feed.Close()
		if _, heldUp := errors.AsType[*modes.NotYetError](err); heldUp {
			c.Pin = pin
			return errors.Join(fmt.Errorf("cannot move to %s mode now: %w", next.mode, err), c.dropLeftovers(), c.commit(c.journal.Open()))
		}
		return err
	}

	c.feed.Close()
	c.feed, c.applier = feed, assemble.New(c, c.tables, &c.Position)
	c.Mode, c.Why, c.Position, c.Leftover = next.mode, next.why, position, append(c.Leftover, from)
	c.journal.Mode, c.revised, c.createAt, c.uncovered = next.mode, false, time.Time{}, nil
	if err := c.commit(c.journal.Open()); err != nil {
		return err
	}
	return c.dropLeftovers()
}

// handOver prepares the next feed, and reads the present one up to a cut from
// which the next carries everything. It returns the next feed's position.
func (c *session) handOver(next choice, feed modes.Feed) (position modes.Position, err error) {
	if _, err := c.surveyNow(); err != nil {
		return position, err
	}
	if position, err = feed.Create(c.ctx); err != nil {
		return position, err
	}
	failed, err := feed.SetTables(c.ctx, c.subjects(next.mode))
	if err != nil {
		return position, err
	}
	if len(failed) > 0 && !next.forced {
		return position, &modes.NotYetError{Why: errors.Join(slices.Collect(maps.Values(failed))...).Error()}
	}

	// Stand-ins hold each table's mark and fence under the next feed.
	standIns := map[*track.Table]*track.Table{}
	err = pg.Within(c.ctx, c.conn, pg.Read, func() error {
		marks, err := feed.Coverage(c.ctx, c.conn)
		for _, t := range c.tables.Live {
			if mark := t.MarkFrom(marks); mark.Version != "" && c.obstacle(next.mode, t) == nil {
				standIns[t] = &track.Table{Definition: t.Definition, Progress: track.Progress{Mark: mark}}
			}
		}
		return errors.Join(err, c.fence(slices.Collect(maps.Values(standIns))))
	})
	if err == nil {
		err = c.awaitFences(slices.Collect(maps.Values(standIns)), 5*time.Second)
	}
	if err != nil {
		return position, err
	}
	m, err := c.surveyNow()
	if err != nil {
		return position, err
	}
	for t, standIn := range standIns {
		if t.Joined && !standIn.Cleared(m.Snapshot) && !next.forced {
			return position, &modes.NotYetError{Why: fmt.Sprintf("%s has an open write by %s; let that transaction finish, or end it",
				t.Source, pg.Holders(c.ctx, c.conn, t.Source.LeafOIDs()...))}
		}
	}
	if err := c.read(m.Cut); err != nil {
		return position, err
	}
	for _, t := range c.tables.Live {
		standIn := cmp.Or(standIns[t], &track.Table{})
		t.Seen = t.Horizon(m.Snapshot)
		t.Joined = t.Joined && standIn.Cleared(m.Snapshot)
		if t.Joined && t.Mark.Bypassable { // the next feed would never look for what this one missed
			t.Owed.Check = cmp.Or(t.Owed.Check, bypassed)
		}
		t.Mark, t.Fence = standIn.Mark, standIn.Fence
		t.Touch()
	}
	position.Snapshot = m.Snapshot
	return position, nil
}
