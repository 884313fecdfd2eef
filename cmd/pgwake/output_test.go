package main

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake"
	"github.com/pgwake/pgwake/status"
)

func TestCopyMeter(t *testing.T) {
	var meter copyMeter
	start := time.Now()
	measure := func(seconds int, tables ...status.Table) string {
		// A table that was copied long ago does not count.
		progress, copying := meter.measure(append(tables, status.Table{Name: "old", Method: "xmin", Rows: 7}), start.Add(time.Duration(seconds)*time.Second))
		if !copying {
			return "done"
		}
		return progress.String()
	}
	copying := func(name string, copied, total int64) status.Table {
		return status.Table{Name: name, Method: "copying", CopiedBytes: copied, TotalBytes: total, Rows: copied * 100}
	}
	// The copy is resumed, so the first tenth took no time.
	require.Equal(t, "10%, 10,000 rows", measure(0, copying("a", 100, 400), copying("b", 0, 600)))
	require.Equal(t, "30%, 30,000 rows, 10,000 rows/s, 7s left", measure(2, copying("a", 300, 400), copying("b", 0, 600)))
	require.Equal(t, "30%, 30,000 rows, 6,666 rows/s, 6s left", measure(3, copying("a", 300, 400), copying("b", 0, 600)))
	finished := status.Table{Name: "a", Method: "xmin", Rows: 40_000}
	require.Equal(t, "50%, 50,000 rows, 10,000 rows/s, 5s left", measure(4, finished, copying("b", 100, 600)))
	require.Equal(t, "done", measure(9, finished))
	require.Equal(t, "0%, 0 rows", measure(60, finished, copying("empty", 0, 0)))
}

func TestLogLinesKeepTheBarBelowThem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "terminal")
	file, err := os.Create(path)
	require.NoError(t, err)
	defer file.Close()
	console := newConsole(file)
	console.setBar("50%")
	_, err = console.Write([]byte("a line\n"))
	require.NoError(t, err)
	console.setBar("")
	shown, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, eraseLine+"50%"+eraseLine+"a line\n50%"+eraseLine, string(shown))
}

func TestParseFrom(t *testing.T) {
	noon := time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)
	for _, text := range []string{"2027-01-02T12:00:00Z", "2027-01-02 13:00:00+01", "2027-01-02T07:00:00.000-05:00", "2027-01-02 12:00", "2h"} {
		request, err := parseFrom(text, noon.Add(2*time.Hour))
		require.NoError(t, err)
		require.Zero(t, request.From)
		require.True(t, request.Since.Equal(noon), text)
	}
	request, err := parseFrom("2027", noon)
	require.NoError(t, err)
	require.Equal(t, pgwake.ReplayRequest{From: 2027}, request)
}
