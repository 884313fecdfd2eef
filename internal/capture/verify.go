package capture

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pgwake/pgwake/internal/tables"
	"github.com/pgwake/pgwake/reconcile/verify"
)

// CatchUp logs everything that is committed, and all that a sink lacks. It lists the tables as they then are.
type CatchUp struct {
	Sink   string
	Tables []verify.Table
}

func (c *CatchUp) start(context.Context, *session) error { return nil }

func (c *CatchUp) done(s *session) (bool, error) {
	audience, err := s.sinks.Audience(c.Sink)
	if err := cmp.Or(err, s.tables.Failures()); err != nil {
		return false, err
	}
	lacked := func(t *tables.Table) bool { return s.worker.seeder.needOf(audience, t) != nil }
	noSeeds := func(*tables.Table) bool { return false } // those of other sinks need not be waited for
	if s.planner.Next(time.Now(), s.tables.Live, noSeeds) != nil || slices.ContainsFunc(s.tables.Live, lacked) {
		return false, nil
	}
	c.Tables = nil
	for _, t := range s.tables.Live {
		from := t.View.Source.Relation(columnNames(t.Shape()))
		c.Tables = append(c.Tables, verify.Table{Shape: t.Shape(), SourceFrom: from, Excluded: t.Source.ColumnsNotIn(t.Shape())})
	}
	return true, nil
}

// Repair sends a sink the rows that a report says it has wrong, and then catches up.
type Repair struct {
	CatchUp
	Report *verify.Report
}

func (r *Repair) start(ctx context.Context, s *session) error {
	for _, found := range r.Report.Tables {
		t := s.tables.ByID(found.Table.Table)
		if t == nil || !found.Differs() {
			continue
		}
		// The table is compared with the index in full, in case the stream itself missed the change.
		err := whenLevel(ctx, s, t, true, func(v *visit) error {
			if found.Overflow || t.Shape().ID != found.Table.ID {
				return s.sinks.Reseed(r.Sink, t.ID)
			}
			audience, err := s.sinks.Audience(r.Sink)
			if err != nil {
				return err
			}
			return s.log.For(audience, func() error { return v.newPoll().ResendKeys(ctx, found.Keys) })
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// whenLevel runs work in a snapshot with which the table's log is level, unless
// the table is being copied anyway.
func whenLevel(ctx context.Context, s *session, t *tables.Table, full bool, work func(*visit) error) error {
	return s.worker.visitor.visit(ctx, t, aligned, func(v *visit) error {
		if t.Snapshotting() {
			return nil
		}
		if err := v.level(ctx, full); err != nil {
			return err
		}
		return work(v)
	})
}

// Freeze reads a table in one snapshot, and holds the log at that snapshot for a while.
// The source's transaction has ended by then.
type Freeze struct {
	Table verify.Table
	// Frozen is sent the table's rows. The log goes on once Thawed is closed.
	Frozen chan<- verify.RowHashes
	Thawed <-chan struct{}
}

func (f *Freeze) start(ctx context.Context, s *session) error {
	altered := refuse(errors.New("the table is being altered or healed; run verify again"))
	t := s.tables.ByID(f.Table.Shape.Table)
	if t == nil {
		return altered
	}
	var rows verify.RowHashes
	err := whenLevel(ctx, s, t, false, func(*visit) (err error) {
		if t.Shape().ID == f.Table.Shape.ID {
			rows, err = verify.HashRows(ctx, s.source.conn, f.Table.Shape, f.Table.SourceFrom)
		}
		return err
	})
	if err == nil {
		err = s.log.Commit()
	}
	if err != nil {
		return err
	}
	if rows == nil || s.log.Open() {
		return altered
	}
	select {
	case f.Frozen <- rows:
		<-f.Thawed
	case <-f.Thawed:
	}
	return nil
}

func (f *Freeze) done(*session) (bool, error) { return true, nil }
