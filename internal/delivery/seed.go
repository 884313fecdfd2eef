package delivery

import (
	"errors"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/await"
	"github.com/pgwake/pgwake/store"
)

// maxBacklog is how many bytes of private records may wait for a sink before its seeds pause.
const maxBacklog = 32 << 20

// Seed is one sink's need of one table's rows.
type Seed struct {
	Audience store.Audience
	// Rows is false if the sink is only to be told of the table's schema.
	Rows bool
	// Truncate says that a new attempt must start with one, as the sink may have rows.
	Truncate bool
	// Ready is false while the sink has many private records still to take.
	Ready bool
	// Atomic says that the sink commits nothing until the seed ends, and keeps its readers out of the table.
	Atomic bool

	dispatcher *Dispatcher
	table      uint32
	// attempt is the one that Done ends.
	attempt *attempt
}

// Seeds returns what the open sinks need of a table, which has this shape now.
func (d *Dispatcher) Seeds(shape *event.Shape) (seeds []Seed) {
	d.mu.Lock()
	defer d.mu.Unlock()
	table := shape.Table
	for _, w := range d.workers {
		if !w.needsSeed(shape) {
			continue
		}
		seed := Seed{Audience: w.Audience, Ready: !w.backlogged(), dispatcher: d, table: table, attempt: w.Attempts[table]}
		seed.Rows = w.Required[table] || !w.SchemaOnly
		seed.Truncate = seed.Rows && (w.AllDirty || w.Dirty[table] || w.roster.holder(shape) != nil)
		// A sink that would drop the rows would lose, with them, the changes made while they are read.
		seed.Rows = seed.Rows && !w.target.SkipsSnapshots
		newToSink := w.Blank && !w.Dirty[table] && !w.target.Prefilled
		seed.Atomic = seed.Truncate && w.target.Replica != nil && !newToSink
		seeds = append(seeds, seed)
	}
	return seeds
}

// needsSeed leaves out a sink that is down, for which a sync must not wait, or is about to start over.
func (w *worker) needsSeed(shape *event.Shape) bool {
	return w.open && w.TrustedTo == nil && w.pending(shape.Table) && w.wants(shape)
}

// backlogged reports whether the sink has too many private records still to take.
func (w *worker) backlogged() bool {
	var size int64
	for _, chunk := range w.dispatcher.store.Private() {
		if chunk.Audience == w.Audience && chunk.Last > w.handed {
			size += chunk.Size
		}
	}
	return size > maxBacklog
}

// Begin durably starts a new attempt, unless the sink no longer needs the seed. It must
// precede the commit of the attempt's first record.
func (s *Seed) Begin() (begun bool, err error) {
	err = s.dispatcher.updateSeeding(s.Audience, func(c *cursor) {
		begun = c.pending(s.table)
		if begun {
			head, _ := s.dispatcher.store.Head()
			s.attempt = &attempt{After: head.Seq, Atomic: s.Atomic}
			c.Attempts[s.table] = s.attempt
			c.Dirty[s.table] = s.Rows || s.Truncate
		}
	})
	return begun, err
}

// Done says that the attempt ends at seq, which is committed. It does nothing if the attempt was cancelled.
func (s *Seed) Done(seq uint64) error {
	return s.dispatcher.updateSeeding(s.Audience, func(c *cursor) {
		if c.underway(s.table) && c.Attempts[s.table] == s.attempt {
			c.Seeded[s.table] = seq
			delete(c.Dirty, s.table)
		}
	})
}

// Continue is told which table the engine can go on with for each audience, and returns the
// audiences that still wait for the rest of it. It cancels all other unfinished attempts,
// such as one that began just before a crash. Their sinks still need those seeds.
func (d *Dispatcher) Continue(tables map[store.Audience]uint32) (waiting map[store.Audience]bool, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	head, _ := d.store.Head()
	waiting = map[store.Audience]bool{}
	for id, c := range d.cursors {
		table, reached := tables[c.Audience], c.Seq
		if w := d.worker(id); w != nil && w.open {
			reached = w.handed
		}
		if reached < head.Trimmed {
			table = noTable
		}
		if c.cancelAllBut(table) {
			err = errors.Join(err, d.saveSeeding(c))
		}
		waiting[c.Audience] = c.underway(table)
	}
	return waiting, err
}

// Reseed has a sink sent a table's rows again, as its copy is wrong.
func (d *Dispatcher) Reseed(sinkID string, table uint32) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	c := d.cursors[sinkID]
	if c == nil {
		return d.unknown(sinkID)
	}
	c.require(table, true)
	await.Signal(d.wake)
	return d.saveSeeding(c)
}

// Audience returns the audience whose records a sink alone gets, or an error if it has none yet.
func (d *Dispatcher) Audience(sinkID string) (store.Audience, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if c := d.cursors[sinkID]; c != nil {
		return c.Audience, nil
	}
	return 0, d.unknown(sinkID)
}

// updateSeeding changes and saves an audience's cursor, unless its sink was forgotten or has started over.
func (d *Dispatcher) updateSeeding(audience store.Audience, change func(*cursor)) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, c := range d.cursors {
		if c.Audience == audience {
			change(c)
			return d.saveSeeding(c)
		}
	}
	return nil
}

func (d *Dispatcher) saveSeeding(c *cursor) error {
	if w := d.worker(c.ID); w != nil {
		await.Signal(w.nudge) // it may have a transaction to end
	}
	return c.save(d.store, true)
}
