package pgwake

import (
	"context"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/sinks/registry"
)

// SinkFunc returns a sink that calls handle with each event in order, on one
// goroutine. The event is handle's to keep. The stream stores the sink's cursor
// under name, so a new name starts again from the tables' current rows.
//
// An event for which handle fails is sent again after a pause, unless the error is
// a [sinks.RefusedError]. After a crash some events may come twice, with the same
// ID. The error's text shows in the stream's status, so keep row values out of it.
func SinkFunc(name string, handle func(context.Context, event.Event) error) sinks.Target {
	return SinkOf(name, funcSink(handle))
}

// SinkOf returns a target whose every opening yields sink. The stream closes a sink
// after each failure and each run, and then goes on to use this one again: its Close
// must only discard what it has not acknowledged. A sink that holds a connection
// is better made anew by [sinks.Target.Open].
func SinkOf(name string, sink sinks.Sink) sinks.Target {
	open := func(context.Context, sinks.Env) (sinks.Sink, error) { return sink, nil }
	return sinks.Target{ID: name, Open: open}
}

// SinkURL returns a built-in sink, written as for the pgwake command:
// "[NAME=]URL[#option=value&…]". It connects to nothing yet. For defaults such
// as the format of geometries, use [registry.Target].
func SinkURL(url string) (sinks.Target, error) {
	spec, err := sinks.ParseSpec(url)
	if err != nil {
		return sinks.Target{}, err
	}
	return registry.Target(spec, registry.Defaults{})
}

type funcSink func(context.Context, event.Event) error

func (handle funcSink) Write(ctx context.Context, batch *event.Batch) (acknowledged uint64, err error) {
	events, err := batch.Events()
	if err != nil {
		return 0, err
	}
	for _, e := range events {
		if err := ctx.Err(); err != nil {
			return acknowledged, err
		}
		if err := handle(ctx, e); err != nil {
			return acknowledged, err
		}
		acknowledged = e.Seq
	}
	return batch.Through, nil
}

func (funcSink) Close() error { return nil }
