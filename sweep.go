package pgwake

import (
	"cmp"
	"math"
	"time"

	"github.com/pgwake/pgwake/internal/pg"
	track "github.com/pgwake/pgwake/internal/tables"
	"github.com/pgwake/pgwake/reconcile"
)

// rangePages is how many pages, over all leaves, are read in one transaction at
// first. From there each range is sized to take about rangeTime: the source
// stands idle between two, and the application's DDL waits for one.
const (
	rangePages = 4096
	rangeTime  = 500 * time.Millisecond
)

// sweep takes the next step of a table's first copy, comparison or backfill.
func (c *session) sweep(t *track.Table) error {
	if t.Sweep == nil && !t.Copying {
		if err := c.beginSweep(t); err != nil {
			return err
		}
	}
	last := t.Sweep != nil && t.Sweep.Pages > 0 && t.Sweep.Next >= t.Sweep.Pages
	err := c.visit(t, last, func(p *reconcile.Poll, m moment) error {
		if t.Copying {
			return c.copyStep(t, p, m)
		}
		return c.checkStep(t, p, m, last)
	})
	return c.giveUpBackfill(t, err)
}

// beginSweep starts the table's next backfill, or else a comparison.
func (c *session) beginSweep(t *track.Table) error {
	t.Touch()
	if len(t.Backfills) > 0 {
		return c.beginBackfill(t)
	}
	t.Sweep = &track.Sweep{Cause: cmp.Or(t.Owed.Check, missedChanges), Renews: t.OldHashes}
	t.Owed.Check = ""
	return nil
}

const missedChanges = "a comparison found changes that had been missed"

// measure sizes a sweep, and reports whether the table is worth reading in ranges.
func (c *session) measure(t *track.Table) (large bool, err error) {
	s := t.Sweep
	err = c.conn.QueryRow(c.ctx, `select coalesce(max(size), 0) / current_setting('block_size')::int + 1, coalesce(sum(size), 0)::int8
		from unnest(`+pg.OIDs(t.Source.LeafOIDs())+`) leaf, pg_relation_size(leaf) size`).Scan(&s.Pages, &s.Bytes)
	return s.Bytes > rangePages*pageSize, err
}

func (c *session) nextRange(t *track.Table) reconcile.Pages {
	step := max(64, cmp.Or(t.RangePages, rangePages)/int64(max(1, len(t.Source.Leaves))))
	if pg.Version(c.conn.PgConn()) < 140000 { // without TID range scans, each range would read the whole table
		step = t.Sweep.Pages
	}
	return reconcile.Pages{From: t.Sweep.Next, To: t.Sweep.Next + step}
}

// resize sets the size of a table's next range by the time that the last took.
func resize(t *track.Table, took time.Duration) {
	pages := cmp.Or(t.RangePages, rangePages)
	t.RangePages = max(rangePages/8, min(pages*int64(rangeTime)/int64(took+1), 2*pages, 8*rangePages))
}

func (c *session) copyStep(t *track.Table, p *reconcile.Poll, m moment) error {
	if t.Sweep == nil && t.Rows.Index.Rows == 0 {
		t.Sweep, t.Seen, t.Owed = &track.Sweep{}, m.Snapshot, track.Owed{}
	}
	s := t.Sweep
	if s != nil && s.Pages == 0 {
		if large, err := c.measure(t); err != nil {
			return err
		} else if !large {
			s = nil
		}
	}
	// Twins cannot be told from rows that were copied before the interruption.
	if s == nil || s.Touched > s.Next && t.Rows.Keyless() {
		t.Sweep, t.Owed.Full = nil, t.Owed.Full || !t.Owed.Rehash
		return c.level(t, p, m, t.Seen.Xmin, "")
	}
	if p.Still = c.seen(t, m.Snapshot) && !t.Indebted(); s.Next >= s.Pages {
		err := c.level(t, p, m, t.Seen.Xmin, "")
		if err == nil {
			t.Sweep = nil
		}
		return err
	}
	pages, again := c.nextRange(t), s.Touched > s.Next
	s.Touched, p.Since = max(s.Touched, pages.To), t.Seen.Xmin
	began := time.Now()
	if err := p.Copy(c.ctx, pages, again); err != nil {
		return err
	}
	resize(t, time.Since(began))
	s.Next = pages.To
	t.Touch()
	return nil
}

// checkStep reads ranges without logging any difference, and so needs no
// alignment with the feed. Only the last step, a poll, does.
func (c *session) checkStep(t *track.Table, p *reconcile.Poll, m moment, aligned bool) error {
	s := t.Sweep
	if s == nil || t.Indebted() {
		return nil // DDL has come between
	}
	p.Resend = s.Resend
	if s.Pages == 0 {
		large, err := c.measure(t)
		if err != nil {
			return err
		}
		s.Since = t.Horizon(c.Position.Snapshot).Xmin
		// Of a polled table, only the ranges tell a missed change from a new one.
		if !large && (t.Joined || s.Resend != "") || t.Rows.Keyless() || m.Snapshot.Xmax-s.Since > horizonLimit {
			s.Since, s.Next = 0, math.MaxInt64
		}
		return nil
	}
	if s.Next < s.Pages {
		pages, began := c.nextRange(t), time.Now()
		p.Since = s.Since
		same, err := p.Check(c.ctx, pages)
		if err == nil {
			resize(t, time.Since(began))
			s.Next, s.Differs = pages.To, s.Differs || !same
			t.Touch()
		}
		return err
	}
	if !aligned {
		return nil
	}
	since := s.Since
	if s.Differs {
		since = 0
	}
	if err := c.level(t, p, m, since, s.Cause); err != nil {
		return err
	}
	t.Sweep = nil
	if s.Renews {
		t.DropOldHashes()
	}
	return nil
}
