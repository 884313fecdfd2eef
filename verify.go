package pgwake

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pgwake/pgwake/internal/pg"
	track "github.com/pgwake/pgwake/internal/tables"
	"github.com/pgwake/pgwake/reconcile"
	"github.com/pgwake/pgwake/reconcile/verify"
	"github.com/pgwake/pgwake/sinks"
)

// Verify brings a Postgres sink up to date, and compares it with the source.
// With repair it mends what differs, and reports what it found.
func (s *Stream) Verify(ctx context.Context, sinkID string, repair bool) (*verify.Report, error) {
	target, err := s.replicaTarget(sinkID)
	if err != nil {
		return nil, err
	}
	if s.Status().ID == "" {
		return nil, s.noStream()
	}
	// A copy made for the occasion would prove nothing, and hide what was wrong.
	if err := s.hub.Recognize(target); err != nil {
		return nil, fmt.Errorf("%w; give --sink as sync has it, with its NAME= and #options", err)
	}
	report, err := s.compare(ctx, target)
	if err != nil || !repair || !report.Differs() {
		return report, err
	}
	err = s.deliver(ctx, target, func(c *session) error {
		for _, found := range report.Tables {
			i := slices.IndexFunc(c.tables.Live, func(t *track.Table) bool { return t.ID == found.Table.Table })
			if i >= 0 && found.Differs() {
				if err := c.mend(c.tables.Live[i], target.ID, found); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return report, err
}

func (s *Stream) replicaTarget(id string) (sinks.Target, error) {
	replicas := slices.DeleteFunc(slices.Clone(s.options.Sinks), func(t sinks.Target) bool { return t.Replica == nil || id != "" && t.ID != id })
	switch len(replicas) {
	case 1:
		return replicas[0], nil
	case 0:
		return sinks.Target{}, errors.New("there is no such Postgres sink to compare with; give --sink postgres://…, or the name of one that the running stream has")
	}
	return sinks.Target{}, fmt.Errorf("there are %d Postgres sinks; pick one, as in --sink %s", len(replicas), replicas[0].ID)
}

// deliver runs start in a session, and returns once the sink holds that work
// and everything committed before.
func (s *Stream) deliver(ctx context.Context, target sinks.Target, start func(*session) error) error {
	// A sink that is not open yet may turn out to need seeding.
	if err := s.hub.Drain(ctx, target.ID, s.options.RetryFor); err != nil {
		return err
	}
	err := s.do(ctx, &request{start: start, done: func(c *session) (bool, error) {
		var failures []error
		for _, t := range c.tables.Live {
			failures = append(failures, t.Err)
		}
		return c.nextJob() == nil, errors.Join(failures...)
	}})
	if err != nil {
		return err
	}
	return s.hub.Drain(ctx, target.ID, s.options.RetryFor)
}

func (s *Stream) compare(ctx context.Context, target sinks.Target) (*verify.Report, error) {
	var tables []verify.Table
	err := s.deliver(ctx, target, func(c *session) error {
		tables = nil
		for _, t := range c.tables.Live {
			if target.Wants == nil || target.Wants(t.Shape()) {
				from := t.View.Source.Relation(columnNames(t.Shape()))
				tables = append(tables, verify.Table{Shape: t.Shape(), SourceFrom: from, Excluded: t.Source.Beyond(t.Shape())})
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	replica, err := target.Replica(ctx, s.env())
	if err != nil {
		return nil, err
	}
	defer replica.Close()
	for i := range tables {
		if tables[i].ReplicaFrom, err = replica.Relation(ctx, tables[i].Shape); err != nil {
			return nil, err
		}
	}
	source, err := s.Source(ctx)
	if err != nil {
		return nil, err
	}
	defer pg.Close(source)
	catchUp := func(ctx context.Context) error { return s.deliver(ctx, target, func(*session) error { return nil }) }
	report, err := verify.Tables(ctx, verify.Sides{Source: source, Replica: replica.Conn(), CatchUp: catchUp}, tables)
	if err != nil {
		return nil, err
	}
	for i, found := range report.Tables {
		if found.Uncompared() {
			if err := s.compareFrozen(ctx, target.ID, replica.Conn(), tables[i], found); err != nil {
				return nil, fmt.Errorf("no row of %s could be compared: %w", found.Table, err)
			}
		}
	}
	report.Equal = !report.Differs()
	return report, nil
}

// mend first compares the table with the index in full, in case the stream
// itself missed the change, and then sends the sink the rows that it has wrong.
func (c *session) mend(t *track.Table, sinkID string, found *verify.TableReport) error {
	audience, err := c.hub.Audience(sinkID)
	if err != nil {
		return err
	}
	return c.whenLevel(t, 0, func(p *reconcile.Poll) error {
		if found.Overflow || t.Shape().ID != found.Table.ID {
			return c.hub.Reseed(sinkID, t.ID)
		}
		return c.logFor(audience, func() error { return p.DumpKeys(c.ctx, found.Keys) })
	})
}
