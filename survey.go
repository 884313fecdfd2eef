package pgwake

import (
	"errors"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/detect"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
	track "github.com/pgwake/pgwake/internal/tables"
	"github.com/pgwake/pgwake/modes"
)

// firstLook reads the catalog and checks the selection against it.
func (c *session) firstLook() (choices []catalog.Choice, err error) {
	if c.catalog, c.stamp, err = catalog.ReadInOwnTransaction(c.ctx, c.conn); err != nil {
		return nil, err
	}
	if err := c.admitSelection(); err != nil {
		return nil, err
	}
	if choices, err = c.choose(); err != nil || c.ID != "" {
		return choices, err
	}
	// A new stream that cannot work leaves nothing behind.
	for _, choice := range choices {
		if blocker := detect.Unreadable(choice.Table, c.server.Role, choice.Hidden()); blocker != nil {
			return nil, fatal{blocker}
		}
	}
	if passed := c.memory.Selection.PassedOver(c.catalog, choices); len(passed) > 0 {
		c.options.Log.Warn("leaving out foreign tables, which cannot be captured, and materialized views, which --table must name",
			zap.Int("count", len(passed)), zap.Stringers("such_as", passed[:min(len(passed), 10)]))
	}
	if len(choices) == 0 {
		c.options.Log.Warn("the database has no tables yet; they will be captured as they are made")
	}
	return choices, nil
}

// Surveyed reports whether the catalog was checked at or after the cut being read.
func (c *session) Surveyed() bool { return c.surveyed }

// Survey checks the catalog now.
func (c *session) Survey() error {
	_, err := c.surveyNow()
	return err
}

// surveyNow takes a cut, and brings the tables into line with the catalog at it.
func (c *session) surveyNow() (moment, error) {
	m, err := c.begin("", catalog.FingerprintSQL, "")
	if err == nil {
		err = c.survey(m, m.extra)
	}
	if errors.Is(err, catalog.ErrAltered) {
		pg.Rollback(c.ctx, c.conn)
		return c.surveyNow()
	}
	if err != nil {
		return m, err
	}
	return m, pg.Commit(c.ctx, c.conn)
}

// survey works in the open transaction of m, in which the catalog has this stamp.
func (c *session) survey(m moment, stamp string) (err error) {
	c.surveyed = true
	if stamp == c.stamp && c.revised {
		return nil
	}
	if stamp != c.stamp {
		tables, err := catalog.Read(c.ctx, c.conn)
		if err != nil {
			return err
		}
		c.catalog = tables
	}
	// Before the marks, so that a lost publication is one gap and not one a table.
	if c.hasFeed() {
		if err := c.feed.Check(c.ctx, c.Position); err != nil {
			return err
		}
	}
	choices, err := c.choose()
	if err != nil {
		return err
	}
	err = c.tables.Revise(track.Survey{Settings: c.settings(), Choices: choices, Tables: c.catalog, Feed: c.Position.Snapshot, Origin: c.origin(m)})
	if err != nil {
		return err
	}
	c.stamp, c.revised, c.Reselected, c.coverAt = stamp, true, false, time.Now()
	c.typesSQL = catalog.TypesFingerprintSQL(c.tables.Sources())
	if err := c.conn.QueryRow(c.ctx, "select "+c.typesSQL).Scan(&c.typesStamp); err != nil {
		return err
	}
	for _, t := range c.tables.Live {
		if err := track.CheckMoney(t.Source, t.Filter); err != nil {
			return fatal{err}
		}
	}
	if err := c.noteDrift(); err != nil {
		return err
	}
	return c.noteMarks()
}

// obstacle returns why a mode's feed must not carry a table, or nil.
func (c *session) obstacle(mode event.Mode, t *track.Table) *detect.Blocker {
	if blocker := detect.Unreadable(t.Source, c.server.Role, t.Hidden); blocker != nil || mode == event.Xmin {
		return blocker
	}
	if mode == event.Trigger && t.NeedsHidden() {
		return &detect.Blocker{Why: "its row filter or a virtual column uses a column that is kept out of the queue", Fix: "use logical mode"}
	}
	if mode == event.Logical && c.settings().ByName && c.Encoding() != "UTF8" {
		return &detect.Blocker{Why: "wal2json's output is not UTF-8 in this database", Fix: "use --plugin pgoutput"}
	}
	return c.facts.Carries(mode, t.Source)
}

func (c *session) subjects(mode event.Mode) (subjects []modes.Table) {
	for _, t := range c.tables.Live {
		if c.obstacle(mode, t) == nil {
			subjects = append(subjects, t.Subject())
		}
	}
	return subjects
}

// noteMarks folds the tables that the feed has stopped carrying, and fences
// those that it has begun to.
func (c *session) noteMarks() (err error) {
	var marks map[uint32]modes.Coverage
	if c.hasFeed() {
		if marks, err = c.feed.Coverage(c.ctx, c.conn); err != nil {
			return err
		}
	}
	var marked []*track.Table
	for _, t := range c.tables.Live {
		mark, cause := t.MarkFrom(marks), "its triggers were disabled, dropped or changed"
		if c.Mode == event.Logical {
			cause = "it was taken out of the publication, or the publication was changed"
		}
		blocker := c.obstacle(c.Mode, t)
		if blocker != nil {
			mark, cause = modes.Coverage{}, blocker.Why
		} else if c.uncovered[t.Source.OID] != nil {
			// Triggers that could not be renewed may hide a column that is now wanted.
			mark, cause = modes.Coverage{}, "what the feed carries of it could not be changed"
		}
		c.explain(t, blocker, mark)
		if mark == t.Mark {
			continue
		}
		if err := c.tables.Fold(t, t.Seen, cause); err != nil {
			return err
		}
		t.Mark, t.Fence, t.Tick = mark, nil, 0
		if t.Touch(); mark.Version != "" {
			marked = append(marked, t)
		}
	}
	return c.fence(marked)
}

// explain notes why a table is polled.
func (c *session) explain(t *track.Table, blocker *detect.Blocker, mark modes.Coverage) {
	switch failure := c.uncovered[t.Source.OID]; {
	case blocker != nil:
	case mark.Version != "" || c.Mode == event.Xmin:
		blocker = &detect.Blocker{}
	case failure != nil:
		blocker = &detect.Blocker{Why: failure.Error()}
	default:
		return
	}
	if t.Why != blocker.Why {
		t.Why, t.Fix = blocker.Why, blocker.Fix
		if t.Touch(); t.Why != "" && c.Mode != event.Xmin {
			c.options.Log.Info("polling a table that "+string(c.Mode)+" mode cannot carry", zap.Stringer("table", t.Source), zap.String("why", t.Why), zap.String("fix", t.Fix))
		}
	}
}

// fence notes the transactions that may have written to tables before the feed
// carried them. A table joins only at a poll that sees them all.
func (c *session) fence(tables []*track.Table) error {
	var leaves []uint32
	for _, t := range tables {
		leaves = append(leaves, t.Source.LeafOIDs()...)
	}
	if len(leaves) == 0 {
		return nil
	}
	writers, err := c.writers(leaves)
	for _, t := range tables {
		for _, leaf := range t.Source.Leaves {
			t.Fence = append(t.Fence, writers[leaf.OID]...)
		}
	}
	c.fenced = c.fenced || len(writers) > 0
	return err
}

// cover has the feed carry the tables that it can, and reports whether it tried.
func (c *session) cover() (tried bool, err error) {
	if !c.hasFeed() || c.Mode == event.Xmin || c.coverAt.IsZero() || time.Now().Before(c.coverAt) {
		return false, nil
	}
	failedBefore := len(c.uncovered) > 0
	if c.uncovered, err = c.feed.SetTables(c.ctx, c.subjects(c.Mode)); err != nil {
		return false, err
	}
	if failedBefore || len(c.uncovered) > 0 {
		c.revised = false // so that the marks are noted again
	}
	c.coverAt = time.Time{}
	if len(c.uncovered) == 0 {
		c.coverPause = 0
		return true, nil
	}
	// Each attempt makes writers wait a moment, so they grow rarer.
	c.coverPause = min(max(2*c.coverPause, 2*time.Second), 5*time.Minute)
	c.coverAt = time.Now().Add(c.coverPause)
	for _, t := range c.tables.Live {
		c.explain(t, c.obstacle(c.Mode, t), t.Mark)
	}
	c.options.Log.Warn("could not change what the feed carries; trying again later", zap.Error(errors.Join(slices.Collect(maps.Values(c.uncovered))...)))
	return true, nil
}
