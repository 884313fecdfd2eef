package control

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/pgwake/pgwake"
	"github.com/pgwake/pgwake/cmd/pgwake/internal/schedule"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/reconcile/verify"
	"github.com/pgwake/pgwake/status"
)

// Another command may hold the folder for a moment without serving the socket.
const (
	patience   = 3 * time.Second
	retryPause = 25 * time.Millisecond
)

// Stream is what commands do to a stream. Owner documents each method.
type Stream interface {
	Migrate(ctx context.Context, to event.Mode) error
	Backfill(ctx context.Context, table, where string) error
	Verify(ctx context.Context, sinkID string, repair bool) (*verify.Report, error)
	Replay(ctx context.Context, replay Replay, stdout io.Writer) error
	Forget(ctx context.Context, sinkID string) error
	Close(ctx context.Context) error
}

// Attach reaches the process that holds options.StateDir, or becomes it. Of
// options, another process heeds only the name, which must be its stream's.
func Attach(ctx context.Context, options pgwake.Options) (Stream, error) {
	remote, stream, err := reach(ctx, options)
	if err != nil {
		return nil, err
	}
	if remote != nil {
		return remote, nil
	}
	return serve(&Owner{Engine: stream}, options), nil
}

// Hold opens the stream in order to sync or run it, and serves its socket.
// runs is the run's schedule, or nil if it has none.
func Hold(ctx context.Context, options pgwake.Options, runs *schedule.Schedule) (*Owner, error) {
	remote, stream, err := reach(ctx, options)
	if remote != nil {
		// The engine's refusal says who has the stream.
		stream, err = pgwake.Open(options)
	}
	if err != nil {
		return nil, err
	}
	return serve(&Owner{Engine: stream, running: true, schedule: runs}, options), nil
}

// Status reports on a stream. A running one probes its own source. A stopped
// one is probed through connect, unless that is nil.
func Status(ctx context.Context, options pgwake.Options, connect status.Connector) (*status.Report, error) {
	remote, stream, err := reach(ctx, options)
	if err != nil {
		return nil, err
	}
	if remote != nil {
		return call[*status.Report](ctx, remote, "status", struct{}{}, nil)
	}
	// Let go before the probe, which may be slow, so that no sync is turned away.
	state := stream.Status()
	if err := stream.Close(); err != nil {
		return nil, err
	}
	state.Running, state.NextRun = false, time.Time{}
	return inspect(ctx, state, connect, 0), nil
}

func inspect(ctx context.Context, state status.Stream, connect status.Connector, interval time.Duration) *status.Report {
	var probe *status.Probe
	now := time.Now()
	if connect != nil {
		probe = status.Ask(ctx, connect, &state)
	}
	return status.Assess(state, probe, interval, now)
}

// reach returns either a client of the process that holds the folder, or the
// stream opened here.
func reach(ctx context.Context, options pgwake.Options) (*client, *pgwake.Stream, error) {
	for deadline := time.Now().Add(patience); ; {
		remote := newClient(options.StateDir)
		name, err := remote.name(ctx)
		if err == nil {
			if options.Name != "" && options.Name != name {
				return nil, nil, fmt.Errorf("%s holds stream %q, not %q; give each stream its own --state", options.StateDir, name, options.Name)
			}
			return remote, nil, nil
		}
		stream, err := pgwake.Open(options)
		if _, inUse := errors.AsType[*pgwake.InUseError](err); !inUse || time.Now().After(deadline) {
			return nil, stream, err
		}
		select {
		case <-ctx.Done():
			return nil, nil, err
		case <-time.After(retryPause):
		}
	}
}
