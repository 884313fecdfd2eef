package delivery

import (
	"context"
	"time"

	"github.com/pgwake/pgwake/internal/await"
	"github.com/pgwake/pgwake/store"
)

const (
	// How long a full log waits for a sink that is failing, or is in a write.
	failingGrace = 10 * time.Second
	writingGrace = time.Minute
	// trimEvery is how often the log is trimmed in the background.
	trimEvery = time.Second
)

// SetLimits sets the log's largest size, and how long it keeps what every sink has acknowledged.
func (d *Dispatcher) SetLimits(maxLog int64, retain time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.maxLog, d.retain = maxLog, retain
}

// keepTrimming trims until the run stops. Dead reports a failure.
func (d *Dispatcher) keepTrimming(r *run) {
	for await.Pause(r.active, trimEvery) {
		if err := d.Trim(); err != nil {
			d.mu.Lock()
			r.trimErr = err
			d.mu.Unlock()
			await.Signal(d.wake)
			return
		}
	}
}

// Trim trims the log at once. Unless sinks are started, it leaves none behind.
func (d *Dispatcher) Trim() error { return d.trim(false) }

// trim leaves behind the sinks that are not live if force is set, or some are started.
func (d *Dispatcher) trim(force bool) error {
	d.mu.Lock()
	maxLog, retain := d.maxLog, d.retain
	unneeded := d.unneededChunks()
	acknowledged, handed := d.floors()
	force = force || len(d.workers) > 0
	d.mu.Unlock()
	if err := d.store.Free(unneeded); err != nil {
		return err
	}
	size := maxLog
	if head, _ := d.store.Head(); head.Bytes() > size {
		size -= size / 10 // so that not every commit has to trim
	}
	if err := d.store.Trim(acknowledged, time.Now().Add(-retain), size); err != nil || !force {
		return err
	}
	return d.store.Trim(handed, time.Time{}, maxLog)
}

// floors returns the seq that all sinks have acknowledged, and the one that all live sinks have been handed.
func (d *Dispatcher) floors() (acknowledged, handed uint64) {
	// Not beyond the head, where a new sink may start before the log is trimmed.
	head, _ := d.store.Head()
	acknowledged, handed = head.Seq, head.Seq
	for _, c := range d.cursors {
		acknowledged = min(acknowledged, c.Seq)
	}
	for _, w := range d.workers {
		if w.handed >= head.Seq {
			w.progressAt = time.Now()
		}
		if w.live() {
			handed = min(handed, w.handed)
		}
	}
	return acknowledged, handed
}

// live reports whether the sink is worth waiting for.
func (w *worker) live() bool {
	grace := writingGrace
	if w.failure != nil {
		grace = failingGrace
	}
	return w.known() && !w.gaveUp && !refused(w.failure) && time.Since(w.progressAt) < grace
}

// unneededChunks returns the private chunks that can be freed.
func (d *Dispatcher) unneededChunks() (unneeded []store.PrivateChunk) {
	chunks, sizes := d.store.Private(), map[store.Audience]int64{}
	for _, chunk := range chunks {
		sizes[chunk.Audience] += chunk.Size
	}
	neededAfter := map[store.Audience]uint64{}
	for id, c := range d.cursors {
		neededAfter[c.Audience] = c.Seq
		if w := d.worker(id); w != nil && w.open && sizes[c.Audience] > max(d.maxLog, 2*maxBacklog) {
			neededAfter[c.Audience] = w.handed
		}
	}
	for _, chunk := range chunks {
		if after, known := neededAfter[chunk.Audience]; !known || chunk.Last <= after {
			unneeded = append(unneeded, chunk)
		}
	}
	return unneeded
}

// WaitForRoom returns once the log is within its limit. It waits for the sinks that are
// live, and leaves the others behind, to be seeded when they return.
func (d *Dispatcher) WaitForRoom(ctx context.Context) error {
	for {
		d.mu.Lock()
		maxLog, changed := d.maxLog, d.changed
		d.mu.Unlock()
		if head, _ := d.store.Head(); head.Bytes() <= maxLog {
			return nil
		}
		if err := d.trim(true); err != nil {
			return err
		}
		if head, _ := d.store.Head(); head.Bytes() <= maxLog {
			return nil
		}
		select {
		case <-changed:
		case <-time.After(trimEvery): // for a sink's grace to run out
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
