package stdout_test

import (
	"context"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/sinks/format"
	"github.com/pgwake/pgwake/sinks/stdout"
	"github.com/pgwake/pgwake/tests/sinktest"
)

// openPipe returns a sink, the reading end of its pipe, and more than the pipe holds.
func openPipe(t *testing.T) (sinks.Sink, *os.File, *event.Batch) {
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = reader.Close(), writer.Close() })
	target, err := stdout.Target(sinks.Spec{URL: "stdout"}, format.Options{}, writer)
	require.NoError(t, err)
	sink, err := target.Open(t.Context(), sinktest.Env())
	require.NoError(t, err)
	var h sinktest.History
	h.Add(event.Insert, sinktest.Table(1, "a"), 1, strings.Repeat("x", 4<<20))
	return sink, reader, h.All()
}

func TestReaderLeavingMidBatchHoldsNothing(t *testing.T) {
	sink, reader, batch := openPipe(t)
	go func() {
		_, _ = reader.Read(make([]byte, 10))
		_ = reader.Close()
	}()
	held, err := sink.Write(t.Context(), batch)
	require.Zero(t, held)
	require.ErrorIs(t, err, syscall.EPIPE)
	require.ErrorAs(t, err, new(*sinks.RefusedError))
}

func TestStuckReaderDoesNotBlockStopping(t *testing.T) {
	sink, reader, batch := openPipe(t)
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		_, _ = reader.Read(make([]byte, 10))
		stop()
	}()
	held, err := sink.Write(ctx, batch)
	require.Zero(t, held)
	require.ErrorIs(t, err, context.Canceled)
	require.NoError(t, sink.Close())
}
