package parse_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/parse"
)

func check[T any](t *testing.T, read func(string) (T, error), good map[string]T, bad ...string) {
	t.Helper()
	for text, want := range good {
		got, err := read(text)
		require.NoError(t, err, text)
		require.Equal(t, want, got, text)
	}
	for _, text := range append(bad, "", "hunter2") {
		_, err := read(text)
		require.Error(t, err, text)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestValues(t *testing.T) {
	check(t, parse.Size, map[string]int64{"512": 512, "1.5MB": 1_500_000, " 2 KiB": 2048}, "1,5MB", "1,500MB", ",5MB", "1 5MB", "0", "-1MB", "10EiB")
	check(t, parse.Duration, map[string]time.Duration{"0": 0, "1h 30m": 90 * time.Minute, "1d12h": 36 * time.Hour}, "5", "1,5h", "1 5s", "-1s", "1d-1h")
	check(t, parse.PositiveDuration, map[string]time.Duration{"7d": 168 * time.Hour}, "0s")
	check(t, parse.Bool, map[string]bool{"TRUE": true, "on": true, "no": false, "0": false}, "2", "true,false")
	check(t, func(text string) (int, error) { return parse.Int(text, 1, 5000) }, map[string]int{"010": 10}, "0", "1,000", "1.5", "5001")
	check(t, func(text string) (float64, error) { return parse.Float(text, 0, 1) }, map[string]float64{".5": 0.5}, "0,5", "NaN", "2")

	_, err := parse.Size("1,5MB")
	require.ErrorContains(t, err, "no comma")
}
