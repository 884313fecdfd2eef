package capture

import (
	"cmp"
	"context"
	"time"

	"github.com/pgwake/pgwake/changelog"
	"github.com/pgwake/pgwake/internal/delivery"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/store"
)

// Supervisor is the goroutine that owns a stream. Its methods are safe for concurrent use.
type Supervisor struct {
	runner runner
	// tasks need the stream to themselves. Commands do not: a run takes them between its steps.
	tasks chan func()
}

// Start loads a stream from its store. It does not touch the source.
func Start(from *store.Store, dispatcher *delivery.Dispatcher, config Config) (*Supervisor, error) {
	folder, err := openFolder(from, dispatcher, &config)
	if err != nil {
		return nil, err
	}
	s := &Supervisor{tasks: make(chan func()), runner: runner{folder: folder, asked: config.Mode, inbox: &inbox{arrivals: make(chan *request)}}}
	go s.serve()
	return s, nil
}

func (s *Supervisor) serve() {
	for {
		select {
		case task, open := <-s.tasks:
			if !open {
				return
			}
			task()
		case r := <-s.runner.inbox.arrivals:
			s.runner.inbox.add(r)
			for !s.runner.inbox.empty() {
				s.syncFor(s.runner.inbox.pending[0])
			}
		}
	}
}

// syncFor runs a sync for a command that found nothing running. Its answer waits for the
// delivery. Other commands may join in, and are left pending if its caller gives up.
func (s *Supervisor) syncFor(r *request) {
	caller := r.answer
	r.answer = make(chan error, 1)
	err := s.runner.run(r.ctx, false)
	s.runner.inbox.fail(err, func(other *request) bool { return other == r || r.ctx.Err() == nil })
	caller <- cmp.Or(<-r.answer, err)
}

// capture runs a sync, or with follow a run, and fails the commands that it leaves unanswered.
func (s *Supervisor) capture(ctx context.Context, follow bool) error {
	err := s.runner.run(ctx, follow)
	s.runner.inbox.fail(err, func(*request) bool { return true })
	return err
}

func (s *Supervisor) exclusively(ctx context.Context, run func() error) error {
	answer := make(chan error)
	select {
	case s.tasks <- func() { answer <- run() }:
		return <-answer
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Sync captures everything committed so far and delivers it, and returns the events that it logged.
func (s *Supervisor) Sync(ctx context.Context) (logged changelog.Counts, err error) {
	err = s.exclusively(ctx, func() error {
		before := s.Board().State().Logged
		err := s.capture(ctx, false)
		for op, count := range s.Board().State().Logged {
			logged[op] = count - before[op]
		}
		return err
	})
	return logged, err
}

// Run captures and delivers until ctx ends, reconnecting as need be.
func (s *Supervisor) Run(ctx context.Context) error {
	return s.exclusively(ctx, func() error { return s.capture(ctx, true) })
}

// NoteSchedule stores when the last scheduled run that succeeded began, and when the next is due.
func (s *Supervisor) NoteSchedule(ctx context.Context, ranAt, next time.Time) error {
	return s.exclusively(ctx, func() error {
		log := s.runner.log
		log.State.RanAt = ranAt
		log.State.NextRun = next
		return log.Commit()
	})
}

// Do has a running stream carry out a command, or else runs a sync for it.
func (s *Supervisor) Do(ctx context.Context, command Command) error {
	answer := make(chan error, 1)
	select {
	case s.runner.inbox.arrivals <- &request{Command: command, ctx: ctx, answer: answer}:
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Board returns where the stream shows its state.
func (s *Supervisor) Board() *Board { return s.runner.board }

// Env describes the stream to a sink, as of the last commit.
func (s *Supervisor) Env() sinks.Env { return s.runner.env(&s.Board().State().State) }

// Close ends the goroutine, and drops all that is not committed. The contexts of
// all other calls must have ended, and none may follow.
func (s *Supervisor) Close() error {
	defer close(s.tasks)
	return s.exclusively(context.Background(), s.runner.log.Close)
}
