package pgwake

import (
	"errors"
	"slices"
	"sync"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/delivery"
	track "github.com/pgwake/pgwake/internal/tables"
	"github.com/pgwake/pgwake/reconcile"
	"github.com/pgwake/pgwake/store"
)

// seed sends a table's current rows to the sinks that lack them.
func (c *session) seed(t *track.Table) error {
	return c.whenLevel(t, t.Horizon(c.Position.Snapshot).Xmin, func(p *reconcile.Poll) error {
		// The seeds are taken first, so that a sink which opens in between waits for both.
		seeds := c.hub.Seeds(t.Shape())
		if err := c.sendNotices(p.Origin); err != nil {
			return err
		}
		for _, seed := range seeds {
			if !seed.Ready {
				continue
			}
			if err := c.sendTable(t, p, seed); err != nil {
				return err
			}
		}
		return nil
	})
}

// notices returns what sinks have missed of tables that were dropped or renamed.
func (c *session) notices() []delivery.Notice {
	// A name that a captured table has is cleared by that table's seed.
	captured := sync.OnceValue(func() map[[2]string]bool {
		names := map[[2]string]bool{}
		for _, t := range c.tables.Live {
			names[[2]string{t.Shape().Schema, t.Shape().Name}] = true
		}
		return names
	})
	return c.hub.Notices(func(shape *event.Shape) bool {
		leftOut := func(t *catalog.Table) bool { return t.Schema == shape.Schema && t.Name == shape.Name }
		return !captured()[[2]string{shape.Schema, shape.Name}] && !slices.ContainsFunc(c.catalog, leftOut)
	})
}

// sendNotices tells each sink that those tables are dropped. A renamed one is seeded
// under its new name, as a rename would mislead a sink that has missed several.
func (c *session) sendNotices(origin event.Origin) error {
	for _, notice := range c.notices() {
		err := c.logFor(notice.Audience, func() error {
			for _, shape := range notice.Tables {
				detail := &event.Detail{Previous: shape, Dropped: true}
				c.journal.Log(&event.Record{Op: event.Schema, Shape: shape, Mode: c.Mode, Origin: origin, Detail: detail})
			}
			return nil
		})
		if err != nil {
			return err
		}
		head, _ := c.store.Head()
		if err := notice.Done(head.Seq); err != nil {
			return err
		}
	}
	return nil
}

// whenLevel runs work in a snapshot with which the table's log is level, so
// that the rows which work reads are those that later events follow from.
func (c *session) whenLevel(t *track.Table, since uint64, work func(*reconcile.Poll) error) error {
	return c.visit(t, true, func(p *reconcile.Poll, m moment) error {
		if t.Copying {
			return nil
		}
		if !t.Joined {
			since = min(since, t.Seen.Xmin)
		}
		if err := c.level(t, p, m, since, "a comparison found changes that had been missed"); err != nil {
			return err
		}
		return work(p)
	})
}

func (c *session) sendTable(t *track.Table, p *reconcile.Poll, seed delivery.Seed) error {
	if _, err := seed.Begin(); err != nil {
		return err
	}
	err := c.logFor(seed.Audience, func() error {
		t.Rows.Log(&event.Record{Op: event.Schema, Origin: p.Origin, Detail: &event.Detail{}})
		if seed.Truncate {
			t.Rows.Log(&event.Record{Op: event.Truncate, Origin: p.Origin})
		}
		if !seed.Rows {
			return nil
		}
		return p.Dump(c.ctx)
	})
	if err != nil {
		return errors.Join(err, c.hub.Cancel(seed.Audience, t.ID))
	}
	head, _ := c.store.Head()
	return seed.Done(head.Seq)
}

// logFor commits what write logs for one sink alone.
func (c *session) logFor(audience store.Audience, write func() error) error {
	if err := c.Commit(false); err != nil {
		return err
	}
	c.journal.Audience = audience
	defer func() { c.journal.Audience = store.Everyone }()
	err := write()
	return errors.Join(err, c.Commit(err != nil))
}
