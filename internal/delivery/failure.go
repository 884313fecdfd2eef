package delivery

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/pgwake/pgwake/internal/await"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/store"
)

// ErrClosedPipe says that the reader of standard output has gone, as `head`
// does, and that no other sink lacks anything.
var ErrClosedPipe = errors.New("standard output was closed")

func refused(err error) bool {
	_, is := errors.AsType[*sinks.RefusedError](err)
	return is
}

func closedPipe(err error) bool { return refused(err) && errors.Is(err, syscall.EPIPE) }

// fail records a failure. A refusal ends a sync, but a stream that follows waits for
// someone to mend the destination.
func (w *worker) fail(err error) {
	_, damaged := errors.AsType[*store.Error](err)
	_ = w.update(true, func() { // a store that cannot note the error has its own to report
		if w.failure == nil {
			w.failingSince = time.Now()
		}
		w.failure = fmt.Errorf("sink %s: %w", w.ID, err)
		w.gaveUp = damaged || closedPipe(err) || errors.Is(err, sinks.ErrOusted) || refused(err) && !w.dispatcher.follow
		if w.open || w.gaveUp || refused(err) {
			await.Signal(w.dispatcher.wake)
		}
		w.open = false
		if !closedPipe(err) {
			w.Error, w.ErrorAt = err.Error(), time.Now()
			w.Refused = w.gaveUp || refused(err)
		}
	})
}

func (w *worker) clearFailure() {
	w.failure = nil
	w.Error, w.ErrorAt = "", time.Time{}
	w.Refused = false
	w.retries.Reset()
}

// verdict returns what a worker's failure means for the stream.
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
