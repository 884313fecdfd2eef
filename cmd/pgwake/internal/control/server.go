package control

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/reconcile/verify"
	"github.com/pgwake/pgwake/status"
)

// A request is POST /METHOD with its arguments as JSON. The response's body is
// the result as JSON, or for a replay the events. Its outcome trailer is the
// error as a JSON string, empty on success, so that a stream that fails or dies
// part-way is never taken for one that finished.
const (
	outcomeTrailer  = "Pgwake-Outcome"
	maxRequestBytes = 1 << 20
)

type (
	backfillArgs struct{ Table, Where string }
	verifyArgs   struct {
		SinkID string
		Repair bool
	}
	// nothing is the argument or result of a method that has none.
	nothing = struct{}
)

func (o *Owner) listen(dir string) error {
	listener, err := listenSocket(dir)
	if err != nil {
		return err
	}
	requests, abort := context.WithCancel(context.Background())
	o.abort, o.served = abort, make(chan struct{})
	o.server = &http.Server{
		Handler:           o.routes(),
		ReadHeaderTimeout: patience,
		BaseContext:       func(net.Listener) context.Context { return requests },
	}
	go func() {
		defer close(o.served)
		_ = o.server.Serve(listener) // it always ends in an error, normally that it was closed
		_ = os.Remove(filepath.Join(dir, socketName))
	}()
	return nil
}

func (o *Owner) routes() http.Handler {
	mux := http.NewServeMux()
	answer(mux, "name", func(context.Context, nothing) (string, error) { return o.State().Name, nil })
	answer(mux, "status", func(ctx context.Context, _ nothing) (*status.Report, error) {
		return inspect(ctx, o.State(), o.Engine.Source, o.interval), nil
	})
	answer(mux, "migrate", func(ctx context.Context, to event.Mode) (nothing, error) { return nothing{}, o.Migrate(ctx, to) })
	answer(mux, "backfill", func(ctx context.Context, args backfillArgs) (nothing, error) {
		return nothing{}, o.Backfill(ctx, args.Table, args.Where)
	})
	answer(mux, "verify", func(ctx context.Context, args verifyArgs) (*verify.Report, error) {
		return o.Verify(ctx, args.SinkID, args.Repair)
	})
	answer(mux, "forget", func(ctx context.Context, sinkID string) (nothing, error) { return nothing{}, o.Forget(ctx, sinkID) })
	handle(mux, "replay", o.Replay)
	return mux
}

// answer serves a method whose result is one value.
func answer[Args, Result any](mux *http.ServeMux, method string, do func(context.Context, Args) (Result, error)) {
	handle(mux, method, func(ctx context.Context, args Args, body io.Writer) error {
		result, err := do(ctx, args)
		if err != nil {
			return err
		}
		return json.NewEncoder(body).Encode(result)
	})
}

func handle[Args any](mux *http.ServeMux, method string, do func(context.Context, Args, io.Writer) error) {
	mux.HandleFunc("POST /"+method, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Trailer", outcomeTrailer)
		var args Args
		// Only once the body is read to its end does a client's leaving cancel the context.
		request, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
		if err == nil {
			err = json.Unmarshal(request, &args)
		}
		w.WriteHeader(http.StatusOK)
		if err == nil {
			err = do(r.Context(), args, w)
		}
		var outcome string
		if err != nil && r.Context().Err() != nil {
			outcome = errStopped.Error()
		} else if err != nil {
			outcome = err.Error()
		}
		// The client reads no more than 4 KiB of trailers, and an escape takes six bytes.
		encoded, _ := json.Marshal(outcome)
		for ; len(encoded) > 4000; encoded, _ = json.Marshal(outcome + "…") {
			outcome = outcome[:len(outcome)/2]
		}
		w.Header().Set(outcomeTrailer, string(encoded))
	})
}
