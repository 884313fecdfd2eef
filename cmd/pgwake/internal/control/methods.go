package control

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/pgwake/pgwake"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/sinks/format"
	"github.com/pgwake/pgwake/sinks/registry"
	"github.com/pgwake/pgwake/status"
)

// Method is something that a command asks of the process that holds a stream.
// Its name and the fields of Args are the protocol between versions of pgwake.
type Method[Args any] struct {
	name string
	run  func(ctx context.Context, o *Owner, args Args, out io.Writer) error
}

// ReplayArgs say which retained events to send again, and where.
type ReplayArgs struct {
	pgwake.ReplayRequest
	// Sink must name its files by absolute paths, as another process may open it.
	Sink          sinks.Spec
	Format        format.Options
	WebhookSecret string
}

// Each of these calls the pgwake.Stream method of its name. Replay's output is
// its events, if the sink is stdout; the others have none, or one JSON value.
var (
	Migrate = Method[event.Mode]{"migrate", func(ctx context.Context, o *Owner, to event.Mode, _ io.Writer) error {
		return o.Stream.Migrate(ctx, to)
	}}
	Backfill = Method[pgwake.BackfillRequest]{"backfill", func(ctx context.Context, o *Owner, args pgwake.BackfillRequest, _ io.Writer) error {
		return o.Stream.Backfill(ctx, args)
	}}
	Forget = Method[string]{"forget", func(_ context.Context, o *Owner, sinkID string, _ io.Writer) error {
		return o.Stream.Forget(sinkID)
	}}
	Replay = Method[ReplayArgs]{"replay", func(ctx context.Context, o *Owner, args ReplayArgs, out io.Writer) error {
		target, err := registry.Target(args.Sink, registry.Defaults{Format: args.Format, WebhookSecret: args.WebhookSecret, Stdout: out})
		if err != nil {
			return err
		}
		return o.Stream.Replay(ctx, args.ReplayRequest, target)
	}}
	verify = Method[pgwake.VerifyRequest]{"verify", func(ctx context.Context, o *Owner, args pgwake.VerifyRequest, out io.Writer) error {
		report, err := o.Stream.Verify(ctx, args)
		if err != nil {
			return err
		}
		return json.NewEncoder(out).Encode(report)
	}}
	inspect = Method[struct{}]{"status", func(ctx context.Context, o *Owner, _ struct{}, out io.Writer) error {
		return json.NewEncoder(out).Encode(status.Inspect(ctx, o.State(), o.Stream.Source, o.interval))
	}}
	streamName = Method[struct{}]{"name", func(_ context.Context, o *Owner, _ struct{}, out io.Writer) error {
		return json.NewEncoder(out).Encode(o.State().Name)
	}}
)

func (o *Owner) routes() http.Handler {
	mux := http.NewServeMux()
	for _, method := range []interface{ route(*http.ServeMux, *Owner) }{Migrate, Backfill, Forget, Replay, verify, inspect, streamName} {
		method.route(mux, o)
	}
	return mux
}

// Call runs the method in the process that holds options.StateDir, or else here. Of
// options, another process heeds only the name, which must be its stream's.
func (m Method[Args]) Call(ctx context.Context, options pgwake.Options, args Args, out io.Writer) error {
	stream, err := openUnlessServed(ctx, options)
	if errors.Is(err, errServed) {
		return m.send(ctx, options.StateDir, args, out)
	}
	if err != nil {
		return err
	}
	owner := serve(&Owner{Stream: stream}, options)
	err = m.run(ctx, owner, args, out)
	return errors.Join(err, owner.Close(ctx))
}

// Verify compares the source with a Postgres sink.
func Verify(ctx context.Context, options pgwake.Options, args pgwake.VerifyRequest) (*pgwake.VerifyReport, error) {
	return decode[*pgwake.VerifyReport](func(out io.Writer) error { return verify.Call(ctx, options, args, out) })
}

// Status reports on a stream. A running one probes its own source. A stopped
// one is probed through connect, unless that is nil.
func Status(ctx context.Context, options pgwake.Options, connect status.Connector) (*status.Report, error) {
	stream, err := openUnlessServed(ctx, options)
	if errors.Is(err, errServed) {
		return decode[*status.Report](func(out io.Writer) error { return inspect.send(ctx, options.StateDir, struct{}{}, out) })
	}
	if err != nil {
		return nil, err
	}
	state := (&Owner{Stream: stream}).State()
	// Close before the probe, which may be slow, so that no sync finds the folder in use.
	if err := stream.Close(); err != nil {
		return nil, err
	}
	return status.Inspect(ctx, state, connect, 0), nil
}

// decode returns the JSON value that call writes.
func decode[Result any](call func(out io.Writer) error) (result Result, err error) {
	var out bytes.Buffer
	if err = call(&out); err == nil {
		err = json.Unmarshal(out.Bytes(), &result)
	}
	return result, err
}
