package pgwake

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks"
)

func TestZeroOptionsAreTheDefaults(t *testing.T) {
	options, err := Options{}.normalized()
	require.NoError(t, err)
	require.NotNil(t, options.Log)
	require.Equal(t, Options{StateDir: "./pgwake-state", Interval: time.Second, RetryFor: time.Minute,
		Reconcile: Daily, Selection: &Selection{}, Log: options.Log}, options)
}

func TestNormalizingKeepsWhatWasSwitchedOff(t *testing.T) {
	once, err := Options{Existing: true, RetryFor: -1, Reconcile: Never}.normalized()
	require.NoError(t, err)
	require.Nil(t, once.Selection)
	require.Negative(t, once.RetryFor)
	require.Equal(t, Never, once.Reconcile)
	twice, err := once.normalized()
	require.NoError(t, err)
	require.Equal(t, once, twice)
}

func TestOpenRefusesWrongOptionsBeforeMakingTheFolder(t *testing.T) {
	sink := SinkFunc("a", func(context.Context, event.Event) error { return nil })
	for want, options := range map[string]Options{
		"Options.Mode":      {Mode: "wal"},
		"Options.Interval":  {Interval: -1},
		"Options.Retain":    {Retain: new(-time.Second)},
		"Options.MaxLog":    {MaxLog: -1},
		"Options.MaskKey":   {Selection: &Selection{Hash: []string{"users.email"}}},
		"an Open function":  {Sinks: []sinks.Target{{ID: "a"}}},
		"needs both an ID":  {Sinks: []sinks.Target{{Open: sink.Open}}},
		"both known as a; ": {Sinks: []sinks.Target{sink, sink}},
	} {
		options.StateDir = t.TempDir() + "/state"
		_, err := Open(options)
		require.ErrorContains(t, err, want)
		require.NoDirExists(t, options.StateDir)
	}
}

func TestEvery(t *testing.T) {
	now := time.Date(2027, 1, 4, 15, 12, 0, 0, time.FixedZone("", 5*3600+1800))
	midnight := time.Date(2027, 1, 5, 0, 0, 0, 0, time.UTC)
	require.Equal(t, midnight, Daily.Next(now).UTC())
	require.Equal(t, midnight.AddDate(0, 0, 1), Daily.Next(midnight))
	require.Equal(t, time.Date(2027, 1, 4, 10, 0, 0, 0, time.UTC), Every(time.Hour).Next(now).UTC())
	require.True(t, Never.Next(time.Time{}).After(now.AddDate(1000, 0, 0)))
}
