package delivery

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pgwake/pgwake/internal/await"
)

// flushRequest asks a worker to flush its sink once it has been handed the log through seq.
type flushRequest struct {
	number int
	seq    uint64
}

// Drain waits until each started sink, or just the one named, has been handed
// the log as far as it now goes and has flushed, has refused, or has been failing
// for patience. It returns the failures. In a stream that follows, a replica cannot
// flush before its transaction ends, so the engine must go on logging meanwhile.
func (d *Dispatcher) Drain(ctx context.Context, only string, patience time.Duration) error {
	d.mu.Lock()
	head, _ := d.store.Head()
	requests := map[*worker]flushRequest{}
	var workers []*worker
	for _, w := range d.workers {
		if only == "" || w.ID == only {
			w.asked = flushRequest{w.asked.number + 1, head.Seq}
			requests[w] = w.asked
			workers = append(workers, w)
			await.Signal(w.nudge)
		}
	}
	d.mu.Unlock()
	for {
		var failures []error
		var wait time.Duration
		d.mu.Lock()
		changed := d.changed
		for _, w := range workers {
			left, err := w.outcome(requests[w], patience)
			failures = append(failures, err)
			wait = max(wait, left)
		}
		d.mu.Unlock()
		if wait == 0 {
			return errors.Join(failures...)
		}
		select {
		case <-changed:
		case <-time.After(wait):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// outcome returns how much longer to wait for a flush, or else how it went.
func (w *worker) outcome(request flushRequest, patience time.Duration) (time.Duration, error) {
	switch left := patience - time.Since(w.failingSince); {
	case w.flushed >= request.number:
		return 0, nil
	case w.gaveUp, refused(w.failure):
		return 0, w.verdict()
	case w.failure != nil && left <= 0:
		return 0, fmt.Errorf("%w; its events are kept for the next run", w.failure)
	case w.retired && w.Seq < request.seq:
		return 0, fmt.Errorf("the stream stopped before sink %s had caught up", w.ID)
	case w.retired:
		return 0, nil
	case w.failure != nil:
		return left, nil
	}
	return time.Hour, nil
}
