package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/cmd/pgwake/internal/schedule"
	"github.com/pgwake/pgwake/parse"
	"github.com/pgwake/pgwake/sinks"
)

// parser stores a setting's text in its field. A list's parser appends.
type parser struct {
	set  func(string) error
	list bool
	// choices are offered by shell completion.
	choices []string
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

// patterns is names, each of which must be a table pattern.
func patterns(field *[]string) parser {
	return parser{list: true, set: func(value string) error {
		count := len(*field)
		err := names(field).set(value)
		for _, pattern := range (*field)[count:] {
			if err == nil {
				_, err = catalog.ParsePattern(pattern)
			}
		}
		return err
	}}
}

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

func specs(field *[]sinks.Spec) parser {
	return parser{list: true, set: func(value string) error {
		spec, err := sinks.ParseSpec(strings.TrimSpace(value))
		*field = append(*field, spec)
		return err
	}}
}

// Choose returns the allowed value that text names, in any case.
func Choose[T ~string](text string, allowed []T) (T, error) {
	for _, value := range allowed {
		if strings.EqualFold(text, string(value)) {
			return value, nil
		}
	}
	return "", fmt.Errorf("%q is not one of %s", text, strings.Join(Words(allowed), ", "))
}

// Words returns values as plain strings.
func Words[T ~string](values []T) (words []string) {
	for _, value := range values {
		words = append(words, string(value))
	}
	return words
}

func choice[T ~string](field *T, allowed ...T) parser {
	p := scalar(field, func(value string) (T, error) { return Choose(value, allowed) })
	p.choices = Words(allowed)
	return p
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

// ParseDuration reads a duration as a flag does.
func ParseDuration(text string) (time.Duration, error) { return quoting(parse.Duration)(text) }

func duration(field *time.Duration) parser { return scalar(field, ParseDuration) }

func positiveDuration(field *time.Duration) parser {
	return scalar(field, quoting(parse.PositiveDuration))
}

func optionalDuration(field **time.Duration) parser {
	return scalar(field, func(value string) (*time.Duration, error) {
		span, err := ParseDuration(value)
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

func cron(field **schedule.Schedule) parser {
	return scalar(field, func(value string) (*schedule.Schedule, error) {
		if strings.EqualFold(value, "never") {
			return nil, nil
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
		if host == "" {
			host = "127.0.0.1"
		}
		return net.JoinHostPort(host, port), nil
	})
}
