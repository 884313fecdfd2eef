package delivery

// When an old copy of the state is put back, the sinks hold changes that it does
// not know of, and its differences do not fit their rows. A sink with a cursor
// shows that by itself. The others are suspect as soon as anything shows it: each
// gets the events that the copy had, and then starts afresh.

import (
	"errors"
	"slices"
	"time"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/await"
)

// settlingGrace is how long sinks without a cursor wait, at a start, to hear from those with one.
const settlingGrace = 5 * time.Second

// errAfresh ends the feeding of a sink whose place has moved.
var errAfresh = errors.New("the sink starts afresh")

// Distrust says that another copy of the state may have fed the sinks. It must
// come before anything more is logged.
func (h *Hub) Distrust() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	head, _ := h.store.Head()
	return h.distrust(head.Seq)
}

func (h *Hub) distrust(after uint64) (err error) {
	places := h.known()
	for _, p := range h.pumps {
		if p.resumes {
			delete(places, p.ID)
		}
		await.Signal(p.nudge)
	}
	for _, p := range places {
		if p.TrustedTo == nil {
			p.TrustedTo = &after
			err = errors.Join(err, p.save(h.store, true))
		}
	}
	return err
}

// pastTrust reports whether a sink that has been handed the log through read must now start afresh.
func (p *pump) pastTrust(read uint64) bool { return p.TrustedTo != nil && read >= *p.TrustedTo }

// cutToTrust takes from a batch, which begins after read, what the sink must not get.
func (p *pump) cutToTrust(batch *event.Batch, read uint64) {
	if p.pastTrust(batch.Through) {
		last := max(read, *p.TrustedTo)
		batch.Records = slices.DeleteFunc(batch.Records, func(r event.Record) bool { return r.Seq > last })
		batch.Through, batch.Open, batch.More = last, false, false
	}
}
