package delivery

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.uber.org/zap"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/await"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/store"
)

// pump feeds one sink. The Hub's lock guards its fields.
type pump struct {
	hub    *Hub
	target sinks.Target
	*place
	// known is false until a new sink has been given its place in the log.
	known bool
	// ready says that the sink is open and its place settled, and opened that it has ever been.
	ready, opened bool
	// resumes says that the sink has a cursor of its own.
	resumes bool
	// offered is the furthest that the sink can rightly have got from this store.
	offered uint64
	// read is how far it has been handed the log, and moved when it last got on.
	read  uint64
	moved time.Time
	// failure is why it has not worked since failingSince.
	failure      error
	failingSince time.Time
	// stopped says that it has given up, and retired that the Hub has stopped.
	stopped, retired bool
	// asked is the latest flush asked for, and flushed the number of the latest done.
	asked   flushRequest
	flushed int
	nudge   chan struct{}
	pauses  *backoff.ExponentialBackOff
}

func newPump(h *Hub, target sinks.Target) *pump {
	p := &pump{hub: h, target: target, place: h.places[target.ID], offered: h.startSeq, moved: time.Now(),
		nudge: make(chan struct{}, 1), pauses: backoff.NewExponentialBackOff()}
	p.pauses.InitialInterval, p.pauses.MaxInterval = 200*time.Millisecond, 30*time.Second
	p.known = p.place != nil
	if !p.known {
		p.place = newPlace(target.ID)
	}
	p.read = p.Seq
	return p
}

func (p *pump) run(ctx context.Context) {
	h := p.hub
	for {
		err := p.serve(ctx)
		if err == nil || h.isStopping() {
			return
		}
		if errors.Is(err, store.ErrTrimmed) || errors.Is(err, errAfresh) {
			continue
		}
		log := h.Log.With(zap.String("sink", p.target.ID), zap.Error(err))
		if rejected, ok := errors.AsType[*sinks.RejectedError](err); ok && rejected.Key != "" {
			log = log.With(zap.String("key", rejected.Key))
		}
		if p.fail(err) {
			if !closedPipe(err) {
				log.Error("sink stopped until the next start; its events are kept")
			}
			return
		}
		pause := p.nextPause(err)
		retry := zap.Duration("retry_in", pause.Round(time.Millisecond))
		if refused(err) {
			log.Error("sink stopped until its destination is mended; its events are kept", retry)
		} else {
			log.Warn("sink failed; its events are kept", retry)
		}
		select {
		case <-time.After(pause):
		case <-h.stopping:
			return
		}
	}
}

func (p *pump) nextPause(err error) time.Duration {
	p.hub.mu.Lock()
	defer p.hub.mu.Unlock()
	pause := p.pauses.NextBackOff()
	if busy, ok := errors.AsType[*sinks.BusyError](err); ok {
		return max(pause, busy.After)
	}
	return pause
}

// fail records a failure, and reports whether the pump gives up. A refusal ends
// a sync, but a stream that follows waits for someone to mend the destination.
func (p *pump) fail(err error) (stop bool) {
	_, damaged := errors.AsType[*store.Error](err)
	stop = damaged || closedPipe(err) || errors.Is(err, sinks.ErrOusted) || refused(err) && !p.hub.follow
	_ = p.update(true, func() { // a store that cannot note the error has its own to report
		if p.failure == nil {
			p.failingSince = time.Now()
		}
		p.failure = fmt.Errorf("sink %s: %w", p.target.ID, err)
		p.stopped, p.ready = stop, false
		if !closedPipe(err) {
			p.Error, p.ErrorAt = err.Error(), time.Now()
			p.Refused = stop || refused(err)
		}
	})
	return stop
}

// update changes the pump under the Hub's lock, stores its place, and tells waiters.
func (p *pump) update(durable bool, change func()) error {
	h := p.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
	h.broadcast()
	if !h.settling() {
		h.endSettling()
	}
	if !p.known || p.retired {
		return nil
	}
	return p.save(h.store, durable)
}

// serve opens the sink and feeds it until it fails or the Hub stops.
func (p *pump) serve(ctx context.Context) (err error) {
	h := p.hub
	sink, err := p.target.Open(ctx, h.Env(p.target.ID))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sink.Close()) }()
	if err := p.settle(ctx, sink); err != nil {
		return err
	}
	if !p.resumes {
		select {
		case <-h.settled:
		case <-h.stopping:
		}
	}
	f := &feeding{pump: p, sink: sink, reader: h.store.Reader(p.Seq)}
	f.flusher, _ = sink.(sinks.Flusher)
	for !h.isStopping() {
		if err := f.step(ctx); err != nil {
			return err
		}
	}
	return f.flush(ctx)
}

// keeps reports whether a record is for the sink.
func (p *pump) keeps(r *event.Record, audience store.Audience) bool {
	if !p.wants(r.Shape) {
		return false
	}
	if r.Op != event.Schema && (audience != store.Everyone || !p.needsSeed(r.Shape.Table)) {
		return true
	}
	p.hub.mu.Lock()
	defer p.hub.mu.Unlock()
	if audience == store.Everyone {
		if r.Op == event.Schema && p.displaces(r) && p.Seeded[r.Shape.Table] <= r.Seq {
			p.enter(r.Shape.Table, true) // stored with the cursor that passes r
			await.Signal(p.hub.Wake)
		}
		if !p.takes(r) {
			return false
		}
	}
	if r.Op == event.Schema {
		p.roster.note(r)
	}
	return true
}

// displaces reports whether a schema event gives a name to a table whose rows are
// not those that the sink has under it: one that was outside the sink's choice, or
// a new one that follows a table which the sink did not see go.
func (p *pump) displaces(r *event.Record) bool {
	if r.Detail != nil && r.Detail.Previous != nil {
		return !p.wants(r.Detail.Previous)
	}
	holder := p.roster.holder(r.Shape)
	return holder != nil && holder.shape.Table != r.Shape.Table && holder.Seq < r.Seq
}

func (p *pump) wants(shape *event.Shape) bool { return p.target.Wants == nil || p.target.Wants(shape) }

func (p *pump) recover() {
	p.failure = nil
	p.Error, p.ErrorAt, p.Refused = "", time.Time{}, false
	p.pauses.Reset()
}
