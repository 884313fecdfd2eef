package control

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake"
)

// The tests of cmd/pgwake run each command against a real stream, running and
// stopped. These cover the ways in which a request can end.

// serving serves do as the replay method, in a folder too deep for a socket's
// address, and returns the folder.
func serving(t *testing.T, do func(context.Context, io.Writer) error) string {
	dir := filepath.Join(t.TempDir(), strings.Repeat("deep/", 40))
	require.NoError(t, os.MkdirAll(dir, 0o700))
	listener, err := listenSocket(dir)
	require.NoError(t, err)
	info, err := os.Stat(filepath.Join(dir, socketName))
	require.NoError(t, err)
	require.Equal(t, os.ModeSocket|0o600, info.Mode())

	mux := http.NewServeMux()
	run := func(ctx context.Context, _ *Owner, _ ReplayArgs, out io.Writer) error { return do(ctx, out) }
	Method[ReplayArgs]{Replay.name, run}.route(mux, nil)
	server := &http.Server{Handler: mux}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { require.NoError(t, server.Close()) })
	return dir
}

func TestFailureAfterOutputIsReported(t *testing.T) {
	events := strings.Repeat("{}\n", 100_000)
	for message, want := range map[string]string{"no table \"é\"\nhere": "no table \"é\"\nhere", strings.Repeat("<", 9000): "<<<…"} {
		dir := serving(t, func(_ context.Context, out io.Writer) error {
			_, err := io.WriteString(out, events)
			return errors.Join(err, errors.New(message))
		})
		var printed strings.Builder
		require.ErrorContains(t, Replay.send(t.Context(), dir, ReplayArgs{}, &printed), want)
		require.Equal(t, events, printed.String())
	}
}

func TestDeathPartWayIsNotSuccess(t *testing.T) {
	for _, size := range []int{0, 100_000} {
		dir := serving(t, func(_ context.Context, out io.Writer) error {
			_, _ = out.Write(make([]byte, size))
			panic(http.ErrAbortHandler)
		})
		require.ErrorIs(t, Replay.send(t.Context(), dir, ReplayArgs{}, io.Discard), errStopped)
	}
}

func TestInterruptReachesTheStream(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	cancelled := make(chan struct{})
	dir := serving(t, func(request context.Context, _ io.Writer) error {
		interrupt()
		<-request.Done()
		close(cancelled)
		return request.Err()
	})
	require.ErrorIs(t, Replay.send(ctx, dir, ReplayArgs{}, io.Discard), context.Canceled)
	<-cancelled
}

func TestUnknownMethodBlamesTheVersion(t *testing.T) {
	dir := serving(t, nil)
	require.ErrorContains(t, Forget.send(t.Context(), dir, "a", io.Discard), "restart it with this version")
}

// Renaming a field of the library's requests would make an older running stream ignore it.
func TestArgumentsKeepTheirNames(t *testing.T) {
	encoded, err := json.Marshal([]any{pgwake.BackfillRequest{}, pgwake.VerifyRequest{}, pgwake.ReplayRequest{}})
	require.NoError(t, err)
	require.JSONEq(t, `[{"Table":"","Where":""}, {"SinkID":"","Repair":false}, {"From":0,"Since":"0001-01-01T00:00:00Z"}]`, string(encoded))
}
