package remote

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/pgwake/pgwake/event"
)

var validTemplate = regexp.MustCompile(`^(?:[A-Za-z0-9_-]|\{schema\}|\{table\})+(?:\.(?:[A-Za-z0-9_-]|\{schema\}|\{table\})+)*$`)

// Template is a topic or subject in which {schema} and {table} stand for a
// table's names.
type Template string

// Check reports whether every expansion is a name that brokers take.
func (t Template) Check() error {
	if !validTemplate.MatchString(string(t)) {
		return errors.New("must be letters, digits, _, -, {schema} and {table}, with dots between, such as cdc.{schema}.{table}")
	}
	return nil
}

// Expand returns the name for a table. A byte of the table's names that is not
// a letter, digit or underscore becomes a hyphen and two hex digits, so none
// acts as a separator or a wildcard, and different names stay different.
func (t Template) Expand(shape *event.Shape) string {
	return strings.NewReplacer("{schema}", escape(shape.Schema), "{table}", escape(shape.Name)).Replace(string(t))
}

func escape(name string) string {
	var escaped []byte
	for _, b := range []byte(name) {
		if b == '_' || ('0' <= b && b <= '9') || ('a' <= b && b <= 'z') || ('A' <= b && b <= 'Z') {
			escaped = append(escaped, b)
		} else {
			escaped = fmt.Appendf(escaped, "-%02X", b)
		}
	}
	return string(escaped)
}
