package pgwake

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/pgwake/pgwake/internal/pg"
)

// request is work that a command asks of whoever has the stream's turn. It is
// answered once it has started, a whole tick has followed, and it is done.
type request struct {
	// start runs between rounds, and again if the session is lost.
	start func(*session) error
	// done, if set, reports whether the work that start began has ended.
	done func(*session) (bool, error)

	abandoned <-chan struct{}
	started   bool
	// tick is the last that began before it started.
	tick   int
	answer chan error
}

// refusal is a request's own failure, which leaves the session sound.
type refusal struct{ error }

// do has a running stream carry out a request, or else runs a sync for it.
func (s *Stream) do(ctx context.Context, r *request) error {
	r.answer, r.abandoned = make(chan error, 1), ctx.Done()
	select {
	case s.requests <- r:
	case s.turn <- struct{}{}:
		s.pending = append(s.pending, r)
		err := s.drive(ctx, false)
		<-s.turn
		return cmp.Or(<-r.answer, err)
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-r.answer:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *session) acceptRequests() {
	for {
		select {
		case r := <-c.requests:
			c.pending = append(c.pending, r)
		default:
			return
		}
	}
}

// startRequests waits for the first round, so that the tables are known.
func (c *session) startRequests() error {
	if c.acceptRequests(); c.tick == 0 {
		return nil
	}
	for _, r := range slices.Clone(c.pending) {
		if r.started {
			continue
		}
		select {
		case <-r.abandoned:
			c.answer(r, context.Canceled)
			continue
		default:
		}
		// The command may come straight after DDL that it takes for granted.
		if err := c.Survey(); err != nil {
			return err
		}
		r.started, r.tick = true, c.tick
		err := r.start(c)
		_, ofTable := errors.AsType[tableError](err)
		if refused, ok := errors.AsType[refusal](err); ok && c.conn.IsClosed() {
			return refused.error // the fault is the connection's, so the next session starts it again
		} else if ok {
			c.answer(r, refused.error)
		} else if ofTable || errors.Is(err, errMoved) {
			c.answer(r, err)
		} else if err != nil {
			// A request that the source refuses must not wreck one session after another.
			if pg.Code(err) != "" && !pg.Transient(err) {
				c.answer(r, err)
			}
			return err
		}
	}
	return nil
}

func (c *session) tickWanted() bool {
	return slices.ContainsFunc(c.pending, func(r *request) bool { return r.started && r.tick == c.tick })
}

// answerFinished answers the requests that are done, and reports whether the others need a round now.
func (c *session) answerFinished() (waiting bool) {
	for _, r := range slices.Clone(c.pending) {
		waiting = waiting || !r.started
		if !r.started || c.tick == r.tick || c.ticking {
			continue
		}
		done, err := true, error(nil)
		if r.done != nil {
			done, err = r.done(c)
		}
		if done || err != nil {
			c.answer(r, err)
		} else {
			waiting = waiting || c.nextJob() != nil
		}
	}
	return waiting
}

func (s *Stream) answer(r *request, err error) {
	s.pending = slices.DeleteFunc(s.pending, func(other *request) bool { return other == r })
	r.answer <- err
}

func (s *Stream) answerAll(err error) {
	for len(s.pending) > 0 {
		s.answer(s.pending[0], cmp.Or(err, errors.New("the stream stopped first")))
	}
}
