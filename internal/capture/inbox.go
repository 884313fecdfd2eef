package capture

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/pgwake/pgwake/internal/pg"
)

// Command is work that is asked of a stream. It is answered once it has started,
// a whole cycle of polls has followed, and it is done.
type Command interface {
	// start runs between transactions, and again if the session is lost.
	start(ctx context.Context, s *session) error
	// done reports whether the work that start began has ended.
	done(s *session) (bool, error)
}

// request is a Command on its way to an answer.
type request struct {
	Command
	// ctx is that of the caller, who may give up.
	ctx    context.Context
	answer chan error

	started bool
	// cycle is the last that began before it started.
	cycle int
}

// inbox has the commands that are not yet answered. They outlast a session.
type inbox struct {
	arrivals chan *request
	pending  []*request
}

func (in *inbox) add(r *request) { in.pending = append(in.pending, r) }
func (in *inbox) empty() bool    { return len(in.pending) == 0 }

func (in *inbox) collect() {
	for {
		select {
		case r := <-in.arrivals:
			in.add(r)
		default:
			return
		}
	}
}

// restart has a new session start every command again.
func (in *inbox) restart() {
	for _, r := range in.pending {
		r.started = false
	}
}

// start starts the first command that is waiting, and reports whether there was one.
func (in *inbox) start(ctx context.Context, s *session) (started bool, err error) {
	at := slices.IndexFunc(in.pending, func(r *request) bool { return !r.started })
	if at < 0 {
		return false, nil
	}
	r := in.pending[at]
	if err := r.ctx.Err(); err != nil {
		in.answer(r, err)
		return true, nil
	}
	r.started = true
	r.cycle, _ = s.planner.Cycle()
	err = r.start(ctx, s)
	switch {
	case err == nil || s.source.conn.IsClosed(): // the next session starts it again
	case errors.Is(err, errRefused) || ofTable(err) || errors.Is(err, errMoved):
		in.answer(r, err)
		return true, nil
	case pg.Code(err) != "" && !pg.Transient(err):
		in.answer(r, err) // or it would wreck one session after another
	}
	return true, err
}

// awaitsCycle reports whether a command has started since the last cycle began.
func (in *inbox) awaitsCycle(planner *Planner) bool {
	cycle, _ := planner.Cycle()
	return slices.ContainsFunc(in.pending, func(r *request) bool { return r.started && r.cycle == cycle })
}

// answerFinished answers the commands that are done, and reports whether the others need a step now.
func (in *inbox) answerFinished(s *session) (waiting bool) {
	cycle, ended := s.planner.Cycle()
	for _, r := range slices.Clone(in.pending) {
		if !r.started || r.cycle == cycle {
			waiting = true
			continue
		}
		if !ended {
			continue
		}
		if done, err := r.done(s); done || err != nil {
			in.answer(r, err)
		} else {
			waiting = waiting || s.worker.next() != nil
		}
	}
	return waiting
}

func (in *inbox) answer(r *request, err error) {
	in.pending = slices.DeleteFunc(in.pending, func(other *request) bool { return other == r })
	r.answer <- err
}

// fail answers some of the commands that a run has left, with the error that ended it.
func (in *inbox) fail(err error, which func(*request) bool) {
	for _, r := range slices.Clone(in.pending) {
		if which(r) {
			in.answer(r, cmp.Or(err, errors.New("the stream stopped first")))
		}
	}
}
