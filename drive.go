package pgwake

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/await"
	"github.com/pgwake/pgwake/internal/delivery"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/modes"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/status"
	"github.com/pgwake/pgwake/store"
)

// Sync captures everything committed so far, and delivers it to every sink.
func (s *Stream) Sync(ctx context.Context) (Summary, error) {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	defer s.warnOfSlot()
	return s.sync(ctx)
}

func (s *Stream) sync(ctx context.Context) (Summary, error) {
	began, before := time.Now(), s.logged
	err := s.drive(ctx, false)
	count := func(op event.Op) uint64 { return s.logged[op] - before[op] }
	return Summary{Mode: s.Mode, Copied: count(event.Snapshot), Inserted: count(event.Insert), Updated: count(event.Update),
		Deleted: count(event.Delete), Truncated: count(event.Truncate), Took: time.Since(began)}, err
}

// Run captures and delivers until ctx ends, reconnecting as need be.
func (s *Stream) Run(ctx context.Context) error {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	defer s.warnOfSlot()
	if err := s.drive(ctx, true); ctx.Err() == nil {
		return err
	}
	return nil
}

// RunScheduled syncs at the schedule's times until ctx ends, and at once if a
// time has passed since the last run. It holds no connection in between.
func (s *Stream) RunScheduled(ctx context.Context, schedule Schedule, report func(Summary, error)) error {
	defer s.warnOfSlot()
	s.hub.Claim(s.options.Sinks)
	for next := (time.Time{}); ; {
		// Timers stand still while a machine sleeps, so the clock is read again.
		for ctx.Err() == nil && time.Now().Round(0).Before(next) {
			await.Pause(ctx, min(time.Until(next), time.Minute))
		}
		if ctx.Err() != nil {
			return nil
		}
		s.turn <- struct{}{}
		var err error
		next, err = s.runIfDue(ctx, schedule, next.IsZero(), report)
		<-s.turn
		if err != nil {
			return err
		}
	}
}

func (s *Stream) runIfDue(ctx context.Context, schedule Schedule, starting bool, report func(Summary, error)) (next time.Time, err error) {
	if began := time.Now(); !starting || s.RanAt.IsZero() || !schedule.Next(s.RanAt).After(began) {
		summary, err := s.sync(ctx)
		if ctx.Err() != nil {
			return next, nil
		}
		// A sink's failure, or a table's, may pass by the next run.
		_, partial := errors.AsType[incomplete](err)
		_, refused := errors.AsType[*sinks.RefusedError](err)
		if err != nil && !partial && !refused && !s.worthRetrying(err) {
			return next, err
		}
		if report(summary, err); err == nil {
			s.RanAt = began
		}
	}
	s.NextRun = schedule.Next(time.Now())
	err = s.save(s.journal.Open())
	s.publish(true)
	return s.NextRun, err
}

// incomplete marks a sync that left some table or sink behind.
type incomplete struct{ error }

func (i incomplete) Unwrap() error { return i.error }

// drive runs sessions: one, and one more for each gap, or with follow until ctx ends.
func (s *Stream) drive(ctx context.Context, follow bool) (err error) {
	s.amend(func(v *status.Stream) { v.Running = true })
	defer func() {
		s.hub.Stop()
		if errors.Is(err, delivery.ErrClosedPipe) {
			err = nil
		}
		s.answerAll(errors.Join(err, ctx.Err()))
		if _, broken := errors.AsType[*store.Error](err); !broken {
			err = errors.Join(err, s.hub.Trim(), s.seal())
		}
		s.amend(func(v *status.Stream) { v.Running = false })
	}()
	if err := s.resume(follow); err != nil {
		return err
	}
	pauses := await.Backoff(100*time.Millisecond, 15*time.Second)
	for gaps := 0; ; {
		began := time.Now()
		err := s.runSession(ctx, follow)
		if time.Since(began) > time.Minute {
			pauses.Reset()
		}
		gap, lost := errors.AsType[*modes.Gap](err)
		if lost && ctx.Err() == nil {
			if gaps++; gaps > 5 && !follow {
				return fmt.Errorf("giving up after one gap upon another: %w", err)
			}
			if err = s.heal(ctx, gap); err == nil && await.Pause(ctx, pauses.NextBackOff()/10) {
				continue
			}
		}
		s.noteFailure(err)
		if !follow || ctx.Err() != nil || !s.worthRetrying(err) {
			return errors.Join(err, ctx.Err())
		}
		wait := pauses.NextBackOff()
		s.options.Log.Warn("capture failed; reconnecting", zap.Error(err), zap.Duration("retry_in", wait.Round(time.Millisecond)))
		await.Pause(ctx, wait)
	}
}

// noStream is for a command other than sync and run on a folder whose first start
// failed. It would begin a stream that withholds nothing.
func (s *Stream) noStream() error {
	return fmt.Errorf("there is no stream in %s, as its first start did not succeed; start one with `pgwake sync` or `pgwake run`", s.options.StateDir)
}

// vouched reports whether the folder is known not to be an old copy.
func (s *Stream) vouched() bool { return s.sealed || s.reached }

// seal vouches for the folder, if the source has found no fault with it.
func (s *Stream) seal() error {
	if !s.reached {
		return nil
	}
	return s.store.Seal()
}

// resume takes the stream up from its state folder, which may be an old copy.
func (s *Stream) resume(follow bool) (err error) {
	s.hub.Follow(follow)
	if s.ID == "" && s.options.Selection == nil {
		return s.noStream()
	}
	if s.ID == "" {
		return nil
	}
	if s.sealed, err = s.store.Sealed(); err != nil {
		return err
	}
	s.store.Leap()
	var announced []*event.Shape
	for _, t := range s.tables.Live {
		if t.Announced {
			announced = append(announced, t.Shape())
		}
	}
	return s.hub.ListTables(announced)
}

// runSession runs one session, and leaves the book as committed.
func (s *Stream) runSession(ctx context.Context, follow bool) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	c := &session{Stream: s, ctx: ctx, cancel: cancel, follow: follow}
	err := c.open()
	if err == nil {
		err = c.serve()
	}
	if cause := context.Cause(ctx); cause != nil && err != nil {
		err = cause
	}
	if _, partial := errors.AsType[incomplete](err); pg.Lost(err) && !partial && !final(err) && s.ID != "" {
		err = fmt.Errorf("the connection to %s was cut or went silent (%w); check the network and the server, and capture goes on where it stopped",
			pg.Describe(s.options.Source), err)
	}
	c.close()
	failures := map[uint32]error{}
	for _, t := range s.tables.Live {
		failures[t.ID] = t.Err
	}
	if loadErr := s.load(); loadErr != nil {
		return fatal{loadErr}
	}
	for _, t := range s.tables.Live {
		t.Err = failures[t.ID]
	}
	s.publish(true)
	return err
}

func (s *Stream) heal(ctx context.Context, gap *modes.Gap) error {
	if gap.Overtaken && !s.options.FailOnGap {
		s.store.Leap() // the other copy may have run since this one started
	}
	// Only pgwake reads the queue. A slot can be advanced or made again by anyone,
	// which is no reason to send every row, so there the folder must be in doubt too.
	anothers := s.Mode == event.Trigger || !s.vouched()
	if gap.Overtaken && anothers && !s.options.FailOnGap {
		if err := s.hub.Distrust(); err != nil {
			return err
		}
	}
	err := s.loseFeed(gap.Cause, false)
	if err != nil && gap == errWALCeiling {
		// The source's disk comes first, even for those who would rather stop.
		_, dropErr := dropFeed(ctx, s.Source, event.Logical, catalog.NamesFor(s.Database, s.Name))
		return errors.Join(err, dropErr)
	}
	return err
}

func (s *Stream) noteFailure(err error) {
	s.amend(func(v *status.Stream) {
		if v.Error = ""; err != nil && !errors.Is(err, context.Canceled) {
			v.Error = err.Error()
		}
	})
}

// worthRetrying tells a passing failure from a mistake that the user must mend.
func (s *Stream) worthRetrying(err error) bool {
	if final(err) {
		return false
	}
	return s.reached || s.ID != "" && s.Address == pg.Describe(s.options.Source) && pg.Transient(err)
}

// final reports whether err is of a kind that no new session can mend.
func final(err error) bool {
	_, isFatal := errors.AsType[fatal](err)
	_, broken := errors.AsType[*store.Error](err)
	return isFatal || broken
}

func (s *Stream) warnOfSlot() {
	if s.unbounded != "" {
		s.options.Log.Warn("slot " + s.unbounded + " stays, and keeps the source's WAL without limit until pgwake reads it again. " +
			"Bound it with max_slot_wal_keep_size, or leave no slot with --slot temporary; pgwake teardown removes it for good")
	}
}
