package control

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/pgwake/pgwake"
	"github.com/pgwake/pgwake/cmd/pgwake/internal/schedule"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/reconcile/verify"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/sinks/format"
	"github.com/pgwake/pgwake/sinks/registry"
	"github.com/pgwake/pgwake/status"
)

// Owner is a stream that this process holds, and whose socket it serves.
type Owner struct {
	Engine   *pgwake.Stream
	interval time.Duration
	// running says that the process syncs or runs the stream, and is not merely
	// carrying out one command.
	running  bool
	schedule *schedule.Schedule

	server *http.Server
	// abort cancels the requests in progress, and served is closed when the
	// socket is gone.
	abort  context.CancelFunc
	served chan struct{}
}

// Replay says which retained events to send again, and where.
type Replay struct {
	pgwake.ReplayRequest
	// Sink must name its files by absolute paths, as another process may open it.
	Sink          sinks.Spec
	Format        format.Options
	WebhookSecret string
}

func serve(o *Owner, options pgwake.Options) *Owner {
	o.interval = options.Interval
	if err := o.listen(options.StateDir); err != nil {
		// Some network file systems have no sockets. Capture needs none.
		options.Log.Warn("other commands cannot reach this stream while it runs", zap.Error(err))
	}
	return o
}

// State returns the stream's state without touching the source.
func (o *Owner) State() status.Stream {
	state := o.Engine.Status()
	state.Running = o.running
	// The stored time may be that of an earlier process's schedule, or not set yet.
	if o.schedule == nil {
		state.NextRun = time.Time{}
	} else if state.NextRun.IsZero() {
		state.NextRun = o.schedule.Next(time.Now())
	}
	return state
}

// Migrate moves the stream to a mode and pins it there, or unpins it.
func (o *Owner) Migrate(ctx context.Context, to event.Mode) error { return o.Engine.Migrate(ctx, to) }

// Backfill emits a table's current rows again, or those that meet a condition.
func (o *Owner) Backfill(ctx context.Context, table, where string) error {
	return o.Engine.Backfill(ctx, table, where)
}

// Verify compares the source with a Postgres sink: the only one if sinkID is empty.
func (o *Owner) Verify(ctx context.Context, sinkID string, repair bool) (*verify.Report, error) {
	return o.Engine.Verify(ctx, sinkID, repair)
}

// Replay sends retained events to a sink, and so to stdout if that is the sink.
func (o *Owner) Replay(ctx context.Context, replay Replay, stdout io.Writer) error {
	target, err := registry.Target(replay.Sink, registry.Defaults{Format: replay.Format, WebhookSecret: replay.WebhookSecret, Stdout: stdout})
	if err != nil {
		return err
	}
	return o.Engine.Replay(ctx, replay.ReplayRequest, target)
}

// Forget drops a sink's place in the log.
func (o *Owner) Forget(_ context.Context, sinkID string) error { return o.Engine.Forget(sinkID) }

// Close lets the requests in progress finish, or cancels them once ctx ends,
// and releases the state folder.
func (o *Owner) Close(ctx context.Context) error {
	var err error
	if o.server != nil {
		defer o.abort()
		if o.server.Shutdown(ctx) != nil {
			o.abort()
			grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
			defer cancel()
			if o.server.Shutdown(grace) != nil {
				err = o.server.Close()
			}
		}
		<-o.served
	}
	return errors.Join(err, o.Engine.Close())
}
