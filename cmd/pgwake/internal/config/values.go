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

// quoting makes a parse error show the text, which in a flag is no secret.
func quoting[T any](read func(string) (T, error)) func(string) (T, error) {
	return func(text string) (T, error) {
		value, err := read(text)
		if err != nil {
			return value, fmt.Errorf("%q is not %w", text, err)
		}
		return value, nil
	}
}

func toggle(field *bool) parser { return scalar(field, quoting(parse.Bool)) }

func duration(field *time.Duration) parser { return scalar(field, quoting(parse.Duration)) }

// brief spells a minute as 1m, not 1m0s.
func brief(span time.Duration) string { return strings.Replace(span.String(), "m0s", "m", 1) }

func positiveDuration(field *time.Duration) parser {
	return scalar(field, quoting(parse.PositiveDuration))
}

func optionalDuration(field **time.Duration) parser {
	return scalar(field, func(value string) (*time.Duration, error) {
		span, err := quoting(parse.Duration)(value)
		return &span, err
	})
}

func size(field *int64) parser { return scalar(field, quoting(parse.Size)) }

func srid(field *int32) parser {
	return scalar(field, func(value string) (int32, error) {
		number, err := strconv.ParseInt(strings.TrimPrefix(strings.ToUpper(value), "EPSG:"), 10, 32)
		if err != nil || number < 0 {
			return 0, fmt.Errorf("%q is not an SRID such as 4326", value)
		}
		return int32(number), nil
	})
}

func fraction(field *float64) parser {
	return scalar(field, quoting(func(text string) (float64, error) { return parse.Float(text, 0, 1) }))
}

func cron(field *pgwake.Schedule) parser {
	return scalar(field, func(value string) (pgwake.Schedule, error) {
		if strings.EqualFold(value, "never") {
			return pgwake.Never, nil
		}
		return schedule.Parse(value)
	})
}

func webURL(field *string) parser {
	return scalar(field, func(value string) (string, error) {
		parsed, err := url.Parse(value)
		if value != "" && (err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https") {
			// Such a URL is often a secret, so it is not repeated.
			return "", errors.New("it is not an http:// or https:// URL")
		}
		return value, nil
	})
}

// address completes a bare port, with or without its colon, to loopback.
func address(field *string) parser {
	return scalar(field, func(value string) (string, error) {
		if value == "" {
			return "", nil
		}
		host, port, err := net.SplitHostPort(value)
		if err != nil {
			host, port = "", value
		}
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return "", fmt.Errorf("%q is not a port or HOST:PORT, such as 9187 or 0.0.0.0:9187", value)
		}
		return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port), nil
	})
}
