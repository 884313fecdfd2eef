package registry

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/pgwake/pgwake/sinks"
)

var (
	placeholder = regexp.MustCompile(`\{[A-Za-z_]+\}`)
	// In a URL, % begins an escape; only a path on disk can be meant for strftime.
	pathPlaceholder = regexp.MustCompile(placeholder.String() + `|%Y`)
)

// checkPlaceholders refuses a placeholder that the sink would take for part of a name.
func checkPlaceholders(spec sinks.Spec) error {
	found := pathPlaceholder.FindString(spec.Options["dead-letter"])
	switch spec.Scheme() {
	case "file", "tiles":
		found = pathPlaceholder.FindString(spec.Path())
	case "http", "https", "postgres", "postgresql":
		// Only these two may be quoted from here: the rest of a URL can be a password.
		for _, name := range []string{"{schema}", "{table}"} {
			if strings.Contains(spec.URL, name) {
				found = name
			}
		}
	}
	if found == "" {
		return nil
	}
	return fmt.Errorf("sink %s: %s is not filled in here, as only a Kafka topic and a NATS subject have placeholders; "+
		"to keep tables apart, give each a sink with #tables=NAME, and to split a file by time, use #rotate", spec.ID(), found)
}
