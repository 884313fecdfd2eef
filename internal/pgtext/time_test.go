package pgtext_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/internal/pgtext"
)

func checkParser[T any](t *testing.T, parse func([]byte) (T, bool), good map[string]T, bad ...string) {
	t.Helper()
	for text, want := range good {
		got, ok := parse([]byte(text))
		require.True(t, ok, text)
		require.Equal(t, want, got, text)
	}
	for _, text := range append(bad, "", "infinity", "-infinity") {
		_, ok := parse([]byte(text))
		require.False(t, ok, text)
	}
}

func TestDatesAndTimes(t *testing.T) {
	checkParser(t, pgtext.ParseDate, map[string]time.Time{
		"2028-02-29":    time.Date(2028, 2, 29, 0, 0, 0, 0, time.UTC),
		"0001-12-31 BC": time.Date(0, 12, 31, 0, 0, 0, 0, time.UTC),
		"5874897-12-31": time.Date(5874897, 12, 31, 0, 0, 0, 0, time.UTC),
	}, "2027-02-29", "2027-13-01", "2027-00-01", "2027-01-00", "0000-01-01", "27-01-02", "2027-01-0x", "2027-01-02 00:00:00")
	checkParser(t, pgtext.ParseTime, map[string]time.Duration{
		"00:00:00.000001": time.Microsecond, "01:02:03.4": 3723400 * time.Millisecond, "24:00:00": 24 * time.Hour,
	}, "24:00:01", "00:60:00", "00:00:00.", "00:00:00.1234567", "00:00:00+00", "00:00:00.1+00", "0x:00:00")
	checkParser(t, pgtext.ParseTimestamp, map[string]time.Time{
		"2027-01-02 06:48:19.12": time.Date(2027, 1, 2, 6, 48, 19, 12e7, time.UTC),
		"0044-03-15 12:00:00 BC": time.Date(-43, 3, 15, 12, 0, 0, 0, time.UTC),
		"294276-12-31 23:59:59":  time.Date(294276, 12, 31, 23, 59, 59, 0, time.UTC),
	}, "2027-01-02", "2027-01-02T06:48:19", "2027-01-02 06:48:19+00", "294277-01-01 00:00:00")
}

func BenchmarkTimestamp(b *testing.B) {
	text := []byte("2027-01-02 06:48:19.123456")
	b.Run("pgtext", func(b *testing.B) {
		for b.Loop() {
			pgtext.ParseTimestamp(text)
		}
	})
	b.Run("time.Parse", func(b *testing.B) {
		for b.Loop() {
			_, _ = time.Parse(time.DateTime, string(text))
		}
	})
}
