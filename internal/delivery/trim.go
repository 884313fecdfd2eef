package delivery

import (
	"context"
	"math"
	"time"
)

// How long a full log waits for a sink that is failing, or is in a write.
const (
	failingGrace = 10 * time.Second
	writingGrace = time.Minute
)

// Trim drops the events that all sinks hold and that are older than retain.
// Unless now is set, it does so only every few seconds.
func (h *Hub) Trim(retain time.Duration, now bool) error {
	h.mu.Lock()
	held, _ := h.floors()
	if now = now || time.Since(h.trimmedAt) > 5*time.Second; now {
		h.trimmedAt = time.Now()
	}
	h.mu.Unlock()
	if !now {
		return nil
	}
	return h.store.Trim(held, time.Now().Add(-retain), math.MaxInt64)
}

// floors returns the seq that all sinks hold, and the one that all those that
// are getting on have read.
func (h *Hub) floors() (held, moving uint64) {
	held, moving = math.MaxUint64, math.MaxUint64
	for _, p := range h.known() {
		held = min(held, p.Seq)
	}
	head, _ := h.store.Head()
	for _, p := range h.pumps {
		grace := writingGrace
		if p.failure != nil {
			grace = failingGrace
		}
		if p.read >= head.Seq {
			p.moved = time.Now()
		}
		if p.known && !p.stopped && !refused(p.failure) && time.Since(p.moved) < grace {
			moving = min(moving, p.read)
		}
	}
	return held, moving
}

// MakeRoom returns once the log is within limit bytes. It waits for sinks that
// are getting on, and leaves the others behind, to be seeded when they return.
func (h *Hub) MakeRoom(ctx context.Context, limit int64) error {
	for {
		if head, _ := h.store.Head(); head.Bytes() <= limit {
			return nil
		}
		h.mu.Lock()
		held, moving := h.floors()
		changed := h.changed
		h.mu.Unlock()
		// A tenth is freed at a time, so that not every commit has to trim.
		for _, floor := range []struct {
			seq  uint64
			size int64
		}{{held, limit - limit/10}, {moving, limit}} {
			if err := h.store.Trim(floor.seq, time.Time{}, floor.size); err != nil {
				return err
			}
		}
		if head, _ := h.store.Head(); head.Bytes() <= limit {
			return nil
		}
		select {
		case <-changed:
		case <-time.After(time.Second):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
