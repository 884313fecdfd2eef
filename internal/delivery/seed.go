package delivery

import (
	"errors"
	"slices"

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
	// Ready is false while the sink is down, or has many private records still to take.
	Ready bool
	// Attempt is the one that is underway, or 0.
	Attempt uint32

	dispatcher *Dispatcher
	table      uint32
	atomic     bool
}

// Seeds returns what the started sinks need of a table, which has this shape now.
func (d *Dispatcher) Seeds(shape *event.Shape) (seeds []Seed) {
	d.mu.Lock()
	defer d.mu.Unlock()
	table := shape.Table
	for _, w := range d.workers {
		if !w.pending(table) || !w.wants(shape) {
			continue
		}
		seed := Seed{Audience: w.Audience, Attempt: w.underway(table), dispatcher: d, table: table}
		seed.Ready = w.takesSeeds() && !w.backlogged()
		seed.Rows = w.Required[table] || !w.SchemaOnly
		seed.Truncate = seed.Rows && (w.AllDirty || w.Dirty[table] || w.roster.holder(shape) != nil)
		newToSink := w.Blank && !w.Dirty[table]
		seed.atomic = seed.Truncate && w.target.Replica != nil && !newToSink
		seeds = append(seeds, seed)
	}
	return seeds
}

// NeedsSeed reports whether a table has a Seed that is Ready, or will be once its sink
// has caught up. It leaves out sinks that are down, for which a sync must not wait.
func (d *Dispatcher) NeedsSeed(shape *event.Shape) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.ContainsFunc(d.workers, func(w *worker) bool { return w.takesSeeds() && w.pending(shape.Table) && w.wants(shape) })
}

func (w *worker) takesSeeds() bool { return w.open && w.TrustedTo == nil }

// backlogged reports whether the sink has too many private records still to take. If
// so, the engine is woken once it has fewer.
func (w *worker) backlogged() bool {
	var size int64
	for _, chunk := range w.dispatcher.store.Private() {
		if chunk.Audience == w.Audience && chunk.Last > w.handed {
			size += chunk.Size
		}
	}
	w.seedsPaused = size > maxBacklog
	return w.seedsPaused
}

// Begin durably starts a new attempt, and sets s.Attempt to it. It must precede the commit of
// the attempt's first record. If the sink no longer needs the seed, the attempt is 0.
func (s *Seed) Begin() (uint32, error) {
	s.Attempt = 0
	err := s.dispatcher.updateSeeding(s.Audience, func(c *cursor) {
		if !c.pending(s.table) {
			return
		}
		head, _ := s.dispatcher.store.Head()
		c.LastAttempt++
		s.Attempt = c.LastAttempt
		c.Attempts[s.table] = &attempt{Number: s.Attempt, After: head.Seq, Atomic: s.atomic}
		c.Dirty[s.table] = s.Rows
	})
	return s.Attempt, err
}

// Done says that s.Attempt ends at seq, which is committed. It does nothing if the attempt no longer Continues.
func (s *Seed) Done(seq uint64) error {
	return s.dispatcher.updateSeeding(s.Audience, func(c *cursor) {
		if s.Attempt != 0 && s.Attempt == c.underway(s.table) {
			c.Seeded[s.table] = seq
			delete(c.Dirty, s.table)
		}
	})
}

// Continues reports whether a sink still waits for the rest of an attempt. One that is not
// started may, though Seeds leaves it out.
func (d *Dispatcher) Continues(audience store.Audience, table, attempt uint32) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	c := d.cursorOf(audience)
	if c == nil || attempt == 0 || c.underway(table) != attempt {
		return false
	}
	head, _ := d.store.Head()
	if w := d.worker(c.ID); w != nil && w.open {
		return w.handed >= head.Trimmed
	}
	return c.Seq >= head.Trimmed
}

// Cancel gives up a table's unfinished attempt, if there is one. The sink still needs the seed.
func (d *Dispatcher) Cancel(audience store.Audience, table uint32) error {
	return d.updateSeeding(audience, func(c *cursor) {
		if c.underway(table) != 0 {
			c.cancel(table)
		}
	})
}

// Underway says which table the engine is in the middle of for each audience, and cancels
// all other unfinished attempts, such as one that began just before a crash.
func (d *Dispatcher) Underway(tables map[store.Audience]uint32) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, c := range d.cursors {
		if len(c.Attempts) > 0 {
			c.cancelAllBut(tables[c.Audience])
			err = errors.Join(err, d.saveSeeding(c))
		}
	}
	return err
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

// cursorOf returns nil if the audience's sink was forgotten, or its cursor reset.
func (d *Dispatcher) cursorOf(audience store.Audience) *cursor {
	for _, c := range d.cursors {
		if c.Audience == audience {
			return c
		}
	}
	return nil
}

// updateSeeding changes and saves an audience's cursor, if it still has one.
func (d *Dispatcher) updateSeeding(audience store.Audience, change func(*cursor)) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	c := d.cursorOf(audience)
	if c == nil {
		return nil
	}
	change(c)
	return d.saveSeeding(c)
}

func (d *Dispatcher) saveSeeding(c *cursor) error {
	if w := d.worker(c.ID); w != nil {
		await.Signal(w.nudge) // it may have a transaction to end
	}
	return c.save(d.store, true)
}
