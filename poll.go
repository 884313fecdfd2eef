package pgwake

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/detect"
	"github.com/pgwake/pgwake/internal/pg"
	track "github.com/pgwake/pgwake/internal/tables"
	"github.com/pgwake/pgwake/reconcile"
)

// errMoved says that a table is no longer where the last survey found it.
var errMoved = errors.New("the table was renamed or dropped")

// horizonLimit is the age past which a horizon is not trusted, well before
// transaction ids come round again.
const horizonLimit = 1 << 30

// visit runs work in a transaction that has locked the table and knows its
// definition. With align, the feed is first read up to that transaction's
// snapshot, so that a joined table can be compared without folding anything.
func (c *session) visit(t *track.Table, align bool, work func(*reconcile.Poll, moment) error) error {
	if blocker := detect.Unreadable(t.Source, c.server.Role, t.Hidden); blocker != nil {
		return tableError{blocker}
	}
	// The lock comes before the snapshot: to an older one, a rewritten table is empty.
	locked := t.Source
	lock := "set local lock_timeout = '1s'; lock table " + locked.From() + " in access share mode"
	oid := fmt.Sprint(locked.OID, "::oid")
	inPlace := catalog.InPlaceSQL(oid, pg.Literal(locked.Ident()))
	if !locked.Lockable() { // a query locks it, but takes the snapshot first, so that is checked
		lock = "set local lock_timeout = '1s'; select from " + locked.From() + " limit 0"
		inPlace += " and " + catalog.AsOfLockSQL(locked)
	}
	stamps := "concat_ws(' ', " + inPlace + ", " + catalog.TableFingerprintSQL(oid, locked.Kind == "p") + ")"
	m, err := c.begin(lock, stamps, "")
	if code := pg.Code(err); code == "42P01" || code == "3F000" || code == "42809" || err == nil && !strings.HasPrefix(m.extra, "t ") {
		pg.Rollback(c.ctx, c.conn)
		return errMoved
	}
	if err != nil {
		return c.blame(t, err)
	}
	defer pg.Rollback(c.ctx, c.conn) // it only reads

	if align = align && t.Joined; align || m.extra[2:] != locked.Fingerprint || m.typesStamp != c.typesStamp {
		var stamp string
		if err := c.conn.QueryRow(c.ctx, "select "+catalog.FingerprintSQL).Scan(&stamp); err != nil {
			return err
		}
		if err := c.survey(m, stamp); errors.Is(err, catalog.ErrAltered) {
			return errMoved
		} else if err != nil {
			return err
		}
		if t.Gone || t.Source.OID != locked.OID {
			return errMoved
		}
	}
	if align {
		if err := c.read(m.Cut); err != nil {
			return err
		}
	}
	if !t.Announced {
		if err := t.Announce(c.origin(m)); err != nil {
			return err
		}
	}
	t.Touch()
	err = work(&reconcile.Poll{Conn: c.conn, Source: t.View.Source, Table: t.Rows, Origin: c.origin(m),
		SpoolDir: c.options.StateDir, Copying: t.Copying, Silent: t.Copying && t.Silent}, m)
	if errors.Is(err, reconcile.ErrMisfit) {
		return c.misfit(t, err)
	}
	if errors.Is(err, reconcile.ErrUnknownRows) {
		return tableError{fmt.Errorf("reading %s: %w; look for two keys that are one text in UTF-8, or a --filter that is left to chance", t.Source, err)}
	}
	return c.blame(t, err)
}

// misfit has the catalog read again, unless that was done and showed no change.
func (c *session) misfit(t *track.Table, err error) error {
	if c.misfitAt == c.typesStamp {
		return tableError{fmt.Errorf("reading %s: %w; try again", t.Source, err)}
	}
	c.misfitAt = c.typesStamp
	return errMoved
}

const bypassed = "a write got past its triggers, as under session_replication_role = replica"

// poll brings one table level with the source.
func (c *session) poll(t *track.Table) error {
	began := time.Now()
	err := c.visit(t, true, func(p *reconcile.Poll, m moment) error {
		if t.Copying {
			return nil // DDL has started it afresh
		}
		return c.level(t, p, m, t.Seen.Xmin, cmp.Or(t.Owed.Audit, bypassed))
	})
	c.pollTime += time.Since(began)
	t.AuditAt = c.nextAudit(began)
	return err
}

// nextAudit returns when to repeat a check that has just ended, so that it takes
// a fiftieth of the time at most.
func (c *session) nextAudit(began time.Time) time.Time {
	return time.Now().Add(max(10*c.options.Interval, 50*time.Since(began)))
}

// level compares a table from a horizon, and then lets it join the feed if it
// can. cause explains any difference in a table that had joined.
func (c *session) level(t *track.Table, p *reconcile.Poll, m moment, since uint64, cause string) error {
	if t.Healing && t.Owed.Check != "" { // one comparison serves both, as one gap
		t.Owed.Full, t.Owed.Check = true, ""
	}
	p.Since, p.Leaves, p.Rehash = since, t.Owed.Leaves, t.Owed.Rehash
	refilter, began := c.refilterDue(t), time.Now()
	if refilter || t.Owed.Full || t.Seen.IsZero() || m.Snapshot.Xmax-since > horizonLimit {
		p.Since, p.Rehash = 0, false
	}
	if p.Rehash {
		p.Since = t.Seen.Xmin
	}
	if t.Joined || t.Sweep != nil && t.Sweep.Differs && !t.Indebted() {
		p.Found = func() error {
			// From here the index is ahead of the last poll, so a crash must lead to another.
			t.Healing = true
			t.Touch()
			if t.Drifts {
				return nil // a difference is no sign of a missed change
			}
			return c.openGap(t.Source.String(), cmp.Or(cause, "a backfill found changes that had been missed"))
		}
	}
	if err := p.Run(c.ctx); err != nil {
		return err
	}
	if refilter {
		t.Refiltered, t.RefilterAt = c.tick, c.nextAudit(began)
	}
	c.noteLevel(t, m)
	return nil
}

// noteLevel records that the log has all of a table that m sees.
func (c *session) noteLevel(t *track.Table, m moment) {
	t.Seen, t.Tick, t.Healing, t.Copying = m.Snapshot, c.tick, false, false
	t.Owed = track.Owed{Check: t.Owed.Check}
	if t.Joined = c.hasFeed() && t.Cleared(m.Snapshot); t.Joined {
		t.Fence = nil
	}
	t.Touch()
}
