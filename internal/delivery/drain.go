package delivery

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/pgwake/pgwake/internal/await"
	"github.com/pgwake/pgwake/sinks"
)

// ErrClosedPipe says that the reader of standard output has gone, as `head`
// does, and that no other sink is owed anything.
var ErrClosedPipe = errors.New("standard output was closed")

func refused(err error) bool {
	_, is := errors.AsType[*sinks.RefusedError](err)
	return is
}

func closedPipe(err error) bool { return refused(err) && errors.Is(err, syscall.EPIPE) }

// verdict returns what a worker's failure means for the command.
func (w *worker) verdict() error {
	if d := w.dispatcher; closedPipe(w.failure) && (d.follow || len(d.workers) == 1) {
		return ErrClosedPipe
	}
	return w.failure
}

// Dead returns an error if there is no use in going on: every sink has stopped,
// or has refused to open from the first. A stream that follows ends as soon as
// one has stopped, since only a new start brings that back.
func (d *Dispatcher) Dead() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.run != nil && d.run.trimErr != nil {
		return d.run.trimErr
	}
	var failures []error
	for _, w := range d.workers {
		if w.gaveUp && d.follow {
			return w.verdict()
		}
		if w.gaveUp || refused(w.failure) && !w.everOpen {
			failures = append(failures, w.verdict())
		}
	}
	if len(failures) < len(d.workers) {
		return nil
	}
	return errors.Join(failures...)
}

// flushRequest asks a worker to flush its sink once it has been handed the log through seq.
type flushRequest struct {
	number int
	seq    uint64
}

// Drain waits until each started sink, or just the one named, has been handed
// the log as far as it now goes and has flushed, has refused, or has been failing
// for patience. It returns the failures.
func (d *Dispatcher) Drain(ctx context.Context, only string, patience time.Duration) error {
	d.mu.Lock()
	head, _ := d.store.Head()
	workers, asked := d.workers, map[*worker]flushRequest{}
	for _, w := range workers {
		if only == "" || w.ID == only {
			w.asked = flushRequest{w.asked.number + 1, head.Seq}
			asked[w] = w.asked
			await.Signal(w.nudge)
		}
	}
	d.mu.Unlock()
	for {
		var failures []error
		waiting, again := false, time.Hour
		d.mu.Lock()
		changed := d.changed
		for _, w := range workers {
			switch left := patience - time.Since(w.failingSince); {
			case w.flushed >= asked[w].number:
			case w.gaveUp, refused(w.failure):
				failures = append(failures, w.verdict())
			case w.failure != nil && left <= 0:
				failures = append(failures, fmt.Errorf("%w; its events are kept for the next run", w.failure))
			case w.retired && w.Seq < asked[w].seq:
				failures = append(failures, fmt.Errorf("the stream stopped before sink %s had caught up", w.ID))
			case w.retired:
			case w.failure != nil:
				again = min(again, left)
				fallthrough
			default:
				waiting = true
			}
		}
		d.mu.Unlock()
		if !waiting {
			return errors.Join(failures...)
		}
		select {
		case <-changed:
		case <-time.After(again):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
