package pgtext

import (
	"bytes"
	"time"
)

// These read the ISO DateStyle. time.Parse knows neither BC nor years of five
// digits, and is slower: see BenchmarkTimestamp.

// The last years that Postgres's types can hold.
const (
	maxDateYear      = 5_874_897
	maxTimestampYear = 294_276
)

// ParseDate reads a date such as "2027-01-02" or "0044-03-15 BC" as midnight
// UTC. It declines infinity.
func ParseDate(text []byte) (_ time.Time, ok bool) {
	date, rest, ok := cutDate(text, maxDateYear)
	return date, ok && len(rest) == 0
}

// ParseTimestamp reads a timestamp such as "2027-01-02 06:48:19.12" as UTC. It
// declines infinity, and a time zone.
func ParseTimestamp(text []byte) (_ time.Time, ok bool) {
	date, rest, dateOK := cutDate(text, maxTimestampYear)
	rest, spaced := bytes.CutPrefix(rest, []byte(" "))
	clock, clockOK := ParseTime(rest)
	return date.Add(clock), dateOK && spaced && clockOK
}

// ParseTime reads a time of day, from "00:00:00" to "24:00:00", with up to six decimals.
func ParseTime(text []byte) (sinceMidnight time.Duration, ok bool) {
	const whole = len("06:48:19")
	if len(text) < whole || text[2] != ':' || text[5] != ':' {
		return 0, false
	}
	hour, minute, second := number(text[:2]), number(text[3:5]), number(text[6:whole])
	micros := 0
	if len(text) > whole {
		fraction := text[whole+1:]
		if text[whole] != '.' || len(fraction) > 6 {
			return 0, false
		}
		micros = number(fraction)
		for range 6 - len(fraction) {
			micros *= 10
		}
	}
	clock := time.Duration(hour*3600+minute*60+second)*time.Second + time.Duration(micros)*time.Microsecond
	return clock, min(hour, minute, second, micros) >= 0 && max(minute, second) < 60 && clock <= 24*time.Hour
}

// cutDate reads the date at the start of text and any era at its end, and
// returns what lies between.
func cutDate(text []byte, maxYear int) (_ time.Time, rest []byte, ok bool) {
	text, bc := bytes.CutSuffix(text, []byte(" BC"))
	dash := bytes.IndexByte(text, '-')
	end := dash + len("-01-02")
	if dash < 4 || dash > 7 || len(text) < end || text[dash+3] != '-' {
		return time.Time{}, nil, false
	}
	year := number(text[:dash])
	month := time.Month(number(text[dash+1 : dash+3]))
	day := number(text[dash+4 : end])
	if year < 1 || year > maxYear {
		return time.Time{}, nil, false
	}
	if bc {
		year = 1 - year
	}
	date := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	// time.Date would read February 30 as a day in March.
	return date, text[end:], date.Month() == month
}

// number reads one or more decimal digits. It returns -1 for anything else.
func number(digits []byte) int {
	if len(digits) == 0 {
		return -1
	}
	n := 0
	for _, c := range digits {
		if c < '0' || c > '9' {
			return -1
		}
		n = n*10 + int(c-'0')
	}
	return n
}
