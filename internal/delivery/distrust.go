package delivery

// When an old copy of the state is put back, the sinks hold changes that it does
// not know of, and its differences do not fit their rows. A sink with a cursor
// shows that by itself. The others are suspect as soon as anything shows it: each
// gets the events that the copy had, and is then seeded.

import (
	"errors"
	"slices"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/await"
)

// Distrust says that another copy of the state may have fed the sinks. It must
// come before anything more is logged.
func (d *Dispatcher) Distrust() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	head, _ := d.store.Head()
	return d.distrust(head.Seq)
}

func (d *Dispatcher) distrust(after uint64) (err error) {
	for _, w := range d.workers {
		await.Signal(w.nudge)
	}
	for id, c := range d.cursors {
		w := d.worker(id)
		if c.TrustedTo == nil && (w == nil || !w.resumes) {
			c.TrustedTo = &after
			err = errors.Join(err, c.save(d.store, true))
		}
	}
	return err
}

// opening reports whether a sink has yet to open or to fail.
func (d *Dispatcher) opening() bool {
	return slices.ContainsFunc(d.workers, func(w *worker) bool { return !w.everOpen && w.failure == nil })
}

// pastTrust reports whether a sink that has been handed the log through seq must now start over.
func (c *cursor) pastTrust(seq uint64) bool { return c.TrustedTo != nil && seq >= *c.TrustedTo }

// cutToTrust takes from a batch, which begins after a seq, what the sink must not get.
func (c *cursor) cutToTrust(batch *event.Batch, after uint64) {
	if c.pastTrust(batch.Through) {
		batch.Through = max(after, *c.TrustedTo)
		batch.Records = slices.DeleteFunc(batch.Records, func(r event.Record) bool { return r.Seq > batch.Through })
		batch.Open, batch.More = false, false
	}
}
