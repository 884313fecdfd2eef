package format

import (
	"bytes"
	"math"
	"regexp"
	"strconv"
	"time"

	"github.com/pgwake/pgwake/event"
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
func sinceEpoch(unit time.Duration) event.AppendFunc {
	return func(dst, text []byte) ([]byte, bool) {
		text, bc := bytes.CutSuffix(text, []byte(" BC"))
		date, clock, timed := bytes.Cut(text, []byte(" "))
		ymd, ok := threeNumbers(date, '-')
		micros, clockOK := parseClock(clock)
		if bc {
			ymd[0] = 1 - ymd[0]
		}
		const daySeconds = 24 * 60 * 60
		days := time.Date(ymd[0], time.Month(ymd[1]), ymd[2], 0, 0, 0, 0, time.UTC).Unix() / daySeconds
		perDay := int64(24 * time.Hour / unit)
		if !ok || timed && !clockOK || days >= math.MaxInt64/perDay {
			return dst, false
		}
		return strconv.AppendInt(dst, days*perDay+micros/unit.Microseconds(), 10), true
	}
}

// sinceMidnight encodes a time of day as a count of units.
func sinceMidnight(unit time.Duration) event.AppendFunc {
	return func(dst, text []byte) ([]byte, bool) {
		micros, ok := parseClock(text)
		return strconv.AppendInt(dst, micros/unit.Microseconds(), 10), ok
	}
}

// parseClock reads "06:48:19.12" as microseconds.
func parseClock(text []byte) (micros int64, ok bool) {
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	hms, ok := threeNumbers(whole, ':')
	digits := [6]byte{'0', '0', '0', '0', '0', '0'}
	copy(digits[:], fraction)
	part, err := strconv.Atoi(string(digits[:]))
	return int64(hms[0]*3600+hms[1]*60+hms[2])*1e6 + int64(part), ok && err == nil
}

func threeNumbers(text []byte, separator byte) (numbers [3]int, ok bool) {
	at := 0
	for _, c := range text {
		switch {
		case c == separator && at < 2:
			at++
		case c >= '0' && c <= '9':
			numbers[at] = numbers[at]*10 + int(c-'0')
		default:
			return numbers, false
		}
	}
	return numbers, at == 2
}
