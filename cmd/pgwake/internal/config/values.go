package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/pgwake/pgwake"
	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/cmd/pgwake/internal/schedule"
	"github.com/pgwake/pgwake/parse"
	"github.com/pgwake/pgwake/sinks"
)

// parser stores a setting's text in its field. A list's parser appends.
type parser struct {
	set  func(string) error
	list bool
	// Choices are the values that the setting allows, if they are few.
	Choices []string
}

func scalar[T any](field *T, read func(string) (T, error)) parser {
	return parser{set: func(value string) (err error) {
		*field, err = read(strings.TrimSpace(value))
		return err
	}}
}

func text(field *string) parser {
	return scalar(field, func(value string) (string, error) { return value, nil })
}

func texts(field *[]string) parser {
	return parser{list: true, set: func(value string) error {
		*field = append(*field, value)
		return nil
	}}
}

// nameItem is a run of text up to a comma that is outside double quotes.
var nameItem = regexp.MustCompile(`(?:"[^"]*"?|[^,"])+`)

// names reads a list that commas divide.
func names(field *[]string) parser {
	return parser{list: true, set: func(value string) error {
		count := len(*field)
		for _, item := range nameItem.FindAllString(value, -1) {
			if item = strings.TrimSpace(item); item != "" {
				*field = append(*field, item)
			}
		}
		// An unset shell variable must not widen "this table" to "all tables".
		if len(*field) == count {
			return errors.New("the name is empty")
		}
		return nil
	}}
}

// patterns is names, each of which must be a table pattern.
func patterns(field *[]string) parser {
	return parser{list: true, set: func(value string) error {
		err := names(field).set(value)
		for _, pattern := range *field {
			_, invalid := catalog.ParsePattern(pattern)
			err = cmp.Or(err, invalid)
		}
		return err
	}}
}

func specs(field *[]sinks.Spec) parser {
	return parser{list: true, set: func(value string) error {
		spec, err := sinks.ParseSpec(strings.TrimSpace(value))
		*field = append(*field, spec)
		return err
	}}
}

// Choose returns the allowed value that text names, in any case.
func Choose(text string, allowed []string) (string, error) {
	for _, value := range allowed {
		if strings.EqualFold(text, value) {
			return value, nil
		}
	}
	return "", fmt.Errorf("%q is not one of %s", text, strings.Join(allowed, ", "))
}

func choice(field *string, allowed ...string) parser {
	p := scalar(field, func(value string) (string, error) { return Choose(value, allowed) })
	p.Choices = allowed
	return p
}

// either reads one of two words as a switch.
func either(field *bool, off, on string) parser {
	return parser{Choices: []string{off, on}, set: func(value string) error {
		word, err := Choose(strings.TrimSpace(value), []string{off, on})
		*field = word == on
		return err
	}}
}

// quoted is scalar, but its errors show the text, which in a flag is no secret.
// Those of read say what the text must be.
func quoted[T any](field *T, read func(string) (T, error)) parser {
	return scalar(field, func(text string) (T, error) {
		value, err := read(text)
		if err != nil {
			return value, fmt.Errorf("%q is not %w", text, err)
		}
		return value, nil
	})
}

// brief spells a minute as 1m, not 1m0s.
func brief(span time.Duration) string { return strings.Replace(span.String(), "m0s", "m", 1) }

func optionalDuration(text string) (*time.Duration, error) {
	span, err := parse.Duration(text)
	return &span, err
}

func srid(text string) (int32, error) {
	number, err := strconv.ParseInt(strings.TrimPrefix(strings.ToUpper(text), "EPSG:"), 10, 32)
	if err != nil || number < 0 {
		return 0, errors.New("an SRID such as 4326")
	}
	return int32(number), nil
}

func fraction(text string) (float64, error) { return parse.Float(text, 0, 1) }

func cron(text string) (pgwake.Schedule, error) {
	if strings.EqualFold(text, "never") {
		return pgwake.Never, nil
	}
	return schedule.Parse(text)
}

func webURL(text string) (*url.URL, error) {
	if text == "" {
		return nil, nil
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		// Such a URL is often a secret, so it is not repeated.
		return nil, errors.New("it is not an http:// or https:// URL")
	}
	return parsed, nil
}

// address completes a bare port, with or without its colon, to loopback.
func address(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = "", text
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", fmt.Errorf("%q is not a port or HOST:PORT, such as 9187 or 0.0.0.0:9187", text)
	}
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port), nil
}
