package pgwake

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
	track "github.com/pgwake/pgwake/internal/tables"
	"github.com/pgwake/pgwake/modes/logical"
	"github.com/pgwake/pgwake/modes/trigger"
	"github.com/pgwake/pgwake/reconcile"
	"github.com/pgwake/pgwake/sinks"
)

// found makes an empty state folder a stream, from its replica if it has one.
func (c *session) found(first choice) error {
	// The id is new even then: the lost log may have gone further than the replica.
	id := strings.ToLower(rand.Text()[:8])
	env := c.env()
	env.Stream, env.Name, env.Database = id, c.Name, c.Database
	adopted, seq, err := c.adopt(env)
	if _, refused := errors.AsType[*sinks.RefusedError](err); refused {
		return fatal{err}
	}
	if err != nil {
		return err
	}
	if c.Leftover, err = c.presentModes(); err != nil {
		return err
	}
	if len(c.Leftover) > 0 && adopted == nil && !c.options.Reset {
		what := map[event.Mode]string{event.Logical: "slot " + c.names.Slot, event.Trigger: "queue in schema " + c.names.Schema}[c.Leftover[0]]
		return fatal{fmt.Errorf("the source has the %s of stream %q, but %s holds no state; point --state at that stream's folder, "+
			"choose another --name, or if its state is lost, start over with --reset, which sends every row again", what, c.Name, c.options.StateDir)}
	}
	c.store.Reserve(seq)
	for _, target := range c.options.Sinks {
		if c.tables.LastID() == 0 || target.ID == adopted.ID {
			if err := c.hub.Admit(target, seq); err != nil {
				return err
			}
		}
	}
	c.ID, c.Mode, c.Why, c.ReconciledAt, c.journal.Mode = id, first.mode, first.why, time.Now(), first.mode
	if err := c.save(false); err != nil {
		return err
	}
	c.publish(true)
	return c.startSinks()
}

// presentModes returns the modes of which the source has this stream's objects.
func (c *session) presentModes() (present []event.Mode, err error) {
	slot, slotErr := logical.Exists(c.ctx, c.conn, c.names)
	if slot {
		present = append(present, event.Logical)
	}
	queue, err := trigger.Exists(c.ctx, c.conn, c.names)
	if queue {
		present = append(present, event.Trigger)
	}
	return present, errors.Join(slotErr, err)
}

// adopt rebuilds the index from the first replica that holds this stream's
// name and source, and returns that sink and its cursor. The first polls then compare
// every table with it, and send only the differences.
func (c *session) adopt(env sinks.Env) (*sinks.Target, uint64, error) {
	// An adoption that was cut short is done again.
	if err := c.tables.Discard(); err != nil {
		return nil, 0, err
	}
	for i, target := range c.options.Sinks {
		if target.Replica == nil {
			continue
		}
		replica, err := target.Replica(c.ctx, env)
		if err != nil {
			return nil, 0, fmt.Errorf("sink %s: %w", target.ID, err)
		}
		holdings, err := replica.Holdings(c.ctx)
		if err == nil && holdings != nil {
			c.options.Log.Info("adopting the replica; only differences will be sent", zap.String("sink", target.ID))
			if err = c.loadHoldings(replica, holdings); err == nil {
				err = replica.Claim(c.ctx, holdings.Seq)
			}
		}
		if err := errors.Join(err, replica.Close()); err != nil {
			return nil, 0, fmt.Errorf("sink %s: %w", target.ID, err)
		}
		if holdings != nil {
			return &c.options.Sinks[i], holdings.Seq, nil
		}
	}
	return nil, 0, nil
}

func (c *session) loadHoldings(replica sinks.Replica, holdings *sinks.Holdings) error {
	shapes := slices.Concat(holdings.Tables, holdings.Dropped)
	slices.SortFunc(shapes, func(a, b *event.Shape) int { return cmp.Compare(a.Table, b.Table) })
	for _, shape := range shapes {
		gone := slices.Contains(holdings.Dropped, shape)
		t, err := c.tables.Adopt(shape, gone)
		if err == nil && !gone {
			err = c.loadTable(replica, t)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *session) loadTable(replica sinks.Replica, t *track.Table) (err error) {
	rows := t.Rows
	if t.Shape().Source == c.Identity {
		if rows, err = c.tables.Loader(t, c.catalog); err != nil {
			return err
		}
	}
	from, err := replica.Relation(c.ctx, rows.Shape)
	if err != nil {
		return err
	}
	p := reconcile.Poll{Conn: replica.Conn(), Table: rows, Source: reconcile.Source{From: from, Columns: columnNames(rows.Shape)}}
	return pg.Within(c.ctx, p.Conn, pg.Read, func() error { return p.Load(c.ctx) })
}

func columnNames(shape *event.Shape) (names []string) {
	for _, column := range shape.Columns {
		names = append(names, pg.Ident(column.Name))
	}
	return names
}
