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

// verdict returns what a pump's failure means for the command.
func (p *pump) verdict() error {
	if h := p.hub; closedPipe(p.failure) && (h.follow || len(h.pumps) == 1) {
		return ErrClosedPipe
	}
	return p.failure
}

// Dead returns an error if there is no use in going on: every sink has stopped,
// or has refused to open from the first. A stream that follows ends as soon as
// one has stopped, since only a new start brings that back.
func (h *Hub) Dead() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	var failures []error
	for _, p := range h.pumps {
		if p.stopped && h.follow {
			return p.verdict()
		}
		if p.stopped || refused(p.failure) && !p.opened {
			failures = append(failures, p.verdict())
		}
	}
	if len(failures) < len(h.pumps) {
		return nil
	}
	return errors.Join(failures...)
}

// flushRequest asks a pump to flush its sink once it has been handed the log through seq.
type flushRequest struct {
	number int
	seq    uint64
}

// Drain waits until each started sink, or just the one named, has been handed
// the log as far as it now goes and has flushed, has refused, or has been failing
// for patience. It returns the failures.
func (h *Hub) Drain(ctx context.Context, only string, patience time.Duration) error {
	h.mu.Lock()
	head, _ := h.store.Head()
	pumps, asked := h.pumps, map[*pump]flushRequest{}
	for _, p := range pumps {
		if only == "" || p.ID == only {
			p.asked = flushRequest{p.asked.number + 1, head.Seq}
			asked[p] = p.asked
			await.Signal(p.nudge)
		}
	}
	h.mu.Unlock()
	for {
		var failures []error
		waiting, again := false, time.Hour
		h.mu.Lock()
		changed := h.changed
		for _, p := range pumps {
			switch left := patience - time.Since(p.failingSince); {
			case p.flushed >= asked[p].number:
			case p.stopped, refused(p.failure):
				failures = append(failures, p.verdict())
			case p.failure != nil && left <= 0:
				failures = append(failures, fmt.Errorf("%w; its events are kept for the next run", p.failure))
			case p.retired && p.Seq < asked[p].seq:
				failures = append(failures, fmt.Errorf("the stream stopped before sink %s had caught up", p.ID))
			case p.retired:
			case p.failure != nil:
				again = min(again, left)
				fallthrough
			default:
				waiting = true
			}
		}
		h.mu.Unlock()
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
