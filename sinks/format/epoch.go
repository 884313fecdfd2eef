package format

import (
	"math"
	"regexp"
	"strconv"
	"time"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pgtext"
)

var millisecondPrecision = regexp.MustCompile(`\([0-3]\)`)

// unitOf returns the unit in which Debezium counts a time or timestamp type.
func unitOf(sql string) time.Duration {
	if millisecondPrecision.MatchString(sql) {
		return time.Millisecond
	}
	return time.Microsecond
}

// sinceEpoch encodes a date or a timestamp as a count of units since 1970. It
// declines infinity, and the last years that 64 bits of microseconds lack.
func sinceEpoch(parse func([]byte) (time.Time, bool), unit time.Duration) event.AppendFunc {
	const day = 24 * time.Hour
	perDay := int64(day / unit)
	return func(dst, text []byte) ([]byte, bool) {
		at, ok := parse(text)
		midnight := at.Truncate(day)
		days := midnight.Unix() / int64(day/time.Second)
		if !ok || days >= math.MaxInt64/perDay {
			return dst, false
		}
		return strconv.AppendInt(dst, days*perDay+int64(at.Sub(midnight)/unit), 10), true
	}
}

// sinceMidnight encodes a time of day as a count of units.
func sinceMidnight(unit time.Duration) event.AppendFunc {
	return func(dst, text []byte) ([]byte, bool) {
		clock, ok := pgtext.ParseTime(text)
		return strconv.AppendInt(dst, int64(clock/unit), 10), ok
	}
}
