package sinktest

import (
	"bytes"
	"context"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/sinks/registry"
)

// Env returns what Stream would tell a sink.
func Env() sinks.Env {
	origin := func() catalog.Origin { return catalog.Origin{Identity: "1/1"} }
	return sinks.Env{Stream: Stream, Name: "test", Origin: origin, Log: zap.NewNop()}
}

// Target configures a sink as --sink does.
func Target(text string) (sinks.Target, error) {
	spec, err := sinks.ParseSpec(text)
	if err != nil {
		return sinks.Target{}, err
	}
	return registry.Target(spec, registry.Defaults{})
}

// Open opens a sink, which the caller closes.
func Open(text string, env sinks.Env) (sinks.Sink, error) {
	target, err := Target(text)
	if err != nil {
		return nil, err
	}
	return target.Open(context.Background(), env)
}

// Deliver opens a sink, writes and flushes one batch, and closes the sink.
func Deliver(text string, batch *event.Batch) (acknowledged uint64, err error) {
	env := Env()
	env.Stream = batch.Stream
	if env.Dir, err = os.MkdirTemp("", "sinktest-"); err != nil {
		return 0, err
	}
	defer os.RemoveAll(env.Dir)
	sink, err := Open(text, env)
	if err != nil {
		return 0, err
	}
	defer sink.Close()
	acknowledged, err = sink.Write(context.Background(), batch)
	if flusher, ok := sink.(sinks.Flusher); ok && err == nil {
		var flushed uint64
		flushed, err = flusher.Flush(context.Background())
		acknowledged = max(acknowledged, flushed)
	}
	return acknowledged, err
}

// MustDeliver is Deliver for a batch that must be acknowledged in full.
func MustDeliver(t testing.TB, text string, batch *event.Batch) {
	t.Helper()
	acknowledged, err := Deliver(text, batch)
	require.NoError(t, err)
	require.Equal(t, batch.Through, acknowledged)
}

// Lines splits text into lines, with their newlines.
func Lines(text []byte) [][]byte { return slices.Collect(bytes.Lines(text)) }

// ReadLines returns the lines of a file.
func ReadLines(t testing.TB, path string) [][]byte {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return Lines(text)
}
