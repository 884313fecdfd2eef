// Package parse reads the sizes, durations, numbers and booleans that users
// write, so that a flag and a sink's option take the same text.
//
// An error says what the text must be, as in "a size such as 500MB". It never
// repeats the text, which in a sink's URL may be part of a secret.
package parse

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

var splitNumber = regexp.MustCompile(`\d[, ]+\d`)

// SplitsNumber reports whether a comma or a space stands between two digits.
// It may group thousands or mark decimals, so 1,500MB has two readings.
func SplitsNumber(text string) bool { return splitNumber.MatchString(text) }

// OneNumber is the advice for text that SplitsNumber.
const OneNumber = "with no comma or space between digits (write decimals as 1.5)"

func mustBe(what, text string) error {
	if SplitsNumber(text) {
		return errors.New(what + ", " + OneNumber)
	}
	return errors.New(what)
}

// Size reads a positive number of bytes, such as 100MB or 1.5GiB.
func Size(text string) (int64, error) {
	bytes, err := humanize.ParseBytes(strings.TrimSpace(text))
	// The library drops commas, and would read 1,5GB as 15GB.
	if err != nil || bytes == 0 || bytes > math.MaxInt64 || strings.Contains(text, ",") {
		return 0, mustBe("a size above zero, such as 500MB or 1.5GiB", text)
	}
	return int64(bytes), nil
}

var leadingDays = regexp.MustCompile(`^(\d{1,4})d(.*)$`)

// Duration reads a Go duration that may begin with days: 90s, 1h30m, 7d.
func Duration(text string) (time.Duration, error) {
	rest, days := strings.ReplaceAll(text, " ", ""), 0
	if match := leadingDays.FindStringSubmatch(rest); match != nil {
		days, _ = strconv.Atoi(match[1]) // the pattern allows only digits
		rest = "0s" + match[2]
	}
	span, err := time.ParseDuration(rest)
	total := span + time.Duration(days)*24*time.Hour
	if err != nil || total < 0 || SplitsNumber(text) {
		return 0, mustBe("a duration such as 500ms, 90s, 1h30m or 7d", text)
	}
	return total, nil
}

// PositiveDuration is Duration, but refuses zero.
func PositiveDuration(text string) (time.Duration, error) {
	span, err := Duration(text)
	if err == nil && span == 0 {
		return 0, errors.New("above zero, such as 100ms")
	}
	return span, err
}

// Bool reads the words that Postgres has for true and false, in any case.
func Bool(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "t", "yes", "on", "1":
		return true, nil
	case "false", "f", "no", "off", "0":
		return false, nil
	}
	return false, errors.New("true or false")
}

// Int reads a whole number from least to most.
func Int(text string, least, most int) (int, error) {
	number, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || number < least || number > most {
		return 0, mustBe(fmt.Sprintf("a whole number from %d to %d", least, most), text)
	}
	return number, nil
}

// Float reads a number from least to most.
func Float(text string, least, most float64) (float64, error) {
	number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || math.IsNaN(number) || number < least || number > most {
		return 0, mustBe(fmt.Sprintf("a number from %g to %g", least, most), text)
	}
	return number, nil
}
