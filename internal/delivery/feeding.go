package delivery

import (
	"context"
	"errors"
	"time"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/store"
)

// feeding is a pump while its sink is open.
type feeding struct {
	*pump
	sink sinks.Sink
	// flusher is nil if the sink gathers nothing.
	flusher sinks.Flusher
	reader  *store.Reader
	// midway says that the last batch ended within a source transaction.
	midway bool
}

// step hands the sink a batch and flushes it if that is due, or else waits for work.
func (f *feeding) step(ctx context.Context) error {
	h := f.hub
	_, grown := h.store.Head()
	h.mu.Lock()
	asked, pastTrust := f.asked, f.pastTrust(f.reader.After)
	if f.failure == nil {
		f.moved = time.Now()
	}
	h.mu.Unlock()
	if pastTrust {
		return f.abandon(ctx)
	}
	wrote, err := f.write(ctx)
	if err != nil {
		return err
	}
	// A replica cannot commit half a transaction. Only a stream that follows is sure to log the rest.
	reached := f.reader.After >= asked.seq && !f.midway || !wrote && !h.follow
	answers := asked.number > f.flushed && reached
	if due := f.due(); answers || !due.IsZero() && !due.After(time.Now()) {
		if err := f.flush(ctx); err != nil {
			return err
		}
	}
	if answers || !wrote && f.failure != nil && f.due().IsZero() {
		err = f.update(answers, func() {
			if answers && f.TrustedTo == nil {
				f.flushed = asked.number
			}
			f.recover()
		})
	}
	if err == nil && !wrote {
		f.idle(grown)
	}
	return err
}

// write hands the sink the next batch, if the log has one.
func (f *feeding) write(ctx context.Context) (wrote bool, err error) {
	h, read := f.hub, f.reader.After
	batch, err := f.reader.Next(f.Audience, f.keeps)
	if err != nil || batch == nil {
		return false, err
	}
	if err := f.prepare(batch, read); err != nil {
		return false, err
	}
	batch.Stream = h.env.Stream
	f.offered = max(f.offered, batch.Through)
	f.midway = batch.Open
	return true, f.hold(f.sink.Write(ctx, batch))
}

func (f *feeding) prepare(batch *event.Batch, read uint64) error {
	f.hub.mu.Lock()
	f.cutToTrust(batch, read)
	listed := len(f.roster.unsaved) > 0
	f.hub.mu.Unlock()
	// After a crash, a sink with a cursor does not meet these schema events again.
	if listed && f.resumes {
		return f.update(true, func() {})
	}
	return nil
}

func (f *feeding) due() time.Time {
	if f.flusher == nil {
		return time.Time{}
	}
	return f.flusher.Due()
}

func (f *feeding) flush(ctx context.Context) error {
	if f.flusher == nil {
		return nil
	}
	return f.hold(f.flusher.Flush(ctx))
}

func (f *feeding) idle(grown <-chan struct{}) {
	var flush <-chan time.Time
	if due := f.due(); !due.IsZero() {
		flush = time.After(time.Until(due))
	}
	select {
	case <-grown:
	case <-flush:
	case <-f.nudge:
	case <-f.hub.stopping:
	}
}

// abandon leaves the rest of the log, and has the sink seeded in its place.
func (f *feeding) abandon(ctx context.Context) error {
	if err := f.flush(ctx); err != nil {
		return err
	}
	err := f.update(true, func() {
		f.startAfresh("another copy of this state folder may have sent it events that this one lacks", cursor{})
	})
	if err != nil {
		return err
	}
	return errAfresh
}

// hold records the outcome of a Write or Flush, and returns its error.
func (f *feeding) hold(held uint64, failure error) error {
	return errors.Join(failure, f.update(false, func() {
		if failure == nil {
			f.read, f.moved = f.reader.After, time.Now()
		}
		// A sink that gathers takes events without fail, so only holding more shows that it works.
		if held > f.Seq {
			f.Seq = held
			f.recover()
		}
	}))
}
