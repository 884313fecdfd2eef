package registry

import (
	"context"
	"errors"
	"time"

	"github.com/pgwake/pgwake/sinks"
)

// stage is a sink with a Flusher's methods, so that a stage can embed the next
// and define only what it changes.
type stage interface {
	sinks.Sink
	sinks.Flusher
}

// immediate is a sink that gathers nothing.
type immediate struct{ sinks.Sink }

func (immediate) Due() time.Time                        { return time.Time{} }
func (immediate) Flush(context.Context) (uint64, error) { return 0, nil }

// resumable is the first stage before a sink that keeps its own cursor.
type resumable struct {
	stage
	sinks.Resumer
}

// stages are the options that wrap a sink. Each is zero if it is not given.
type stages struct {
	debounce   time.Duration
	ops        opSet
	rate       float64
	deadLetter string
}

func readStages(options *sinks.Options) stages {
	s := stages{
		debounce:   options.Duration("debounce", 0),
		ops:        readOps(options),
		rate:       options.Float("rate", 0, 0.001, 1e9),
		deadLetter: options.String("dead-letter", ""),
	}
	if options.Has("dead-letter") && (s.deadLetter == "" || s.deadLetter == "true") {
		options.Invalid("dead-letter", "the path of a file")
	}
	return s
}

func (s stages) apply(target sinks.Target) sinks.Target {
	if s == (stages{}) {
		return target
	}
	open, limiter := target.Open, newLimiter(s.rate)
	target.Open = func(ctx context.Context, env sinks.Env) (sinks.Sink, error) {
		sink, err := open(ctx, env)
		if err != nil {
			return nil, err
		}
		resumer, resumes := sink.(sinks.Resumer)
		first, gathers := sink.(stage)
		if !gathers {
			first = immediate{sink}
		}
		if s.deadLetter != "" {
			first = &deadLetters{stage: first, path: s.deadLetter, sink: target.ID, log: env.Log}
		}
		if s.rate > 0 {
			first = &throttle{stage: first, limiter: limiter, wholeBatches: resumes && s.debounce > 0}
		}
		if s.ops != 0 {
			first = &opFilter{stage: first, ops: s.ops}
		}
		if s.debounce > 0 {
			ends := windowLog{Stream: env.Stream}
			// A sink that keeps its own cursor never sees a window twice.
			if !resumes {
				if err := ends.load(env.Dir); err != nil {
					return nil, errors.Join(err, sink.Close())
				}
			}
			first = newDebouncer(first, s.debounce, ends)
		}
		if resumes {
			return resumable{first, resumer}, nil
		}
		return first, nil
	}
	return target
}
