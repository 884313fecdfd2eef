package event

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/pgwake/pgwake/internal/jsontext"
)

// Values is a row or a key: each column's value as JSON, by the column's name.
// The values stay raw so that no digit is lost. Errors in reading them never quote
// one, so a sink can return those errors as they are.
type Values map[string]json.RawMessage

// Get returns a column's value as a T, as encoding/json would decode it. Beyond
// that, a date or a timestamp without a zone can be read as a time.Time in UTC,
// and a numeric as a float64. NULL gives T's zero value, so ask for a pointer to
// tell the two apart. A column that the row lacks is an error.
func Get[T any](row Values, column string) (T, error) {
	var value, zero T
	raw, ok := row[column]
	if !ok {
		return zero, fmt.Errorf("the row has no column %q", column)
	}
	var text string
	if json.Unmarshal(raw, &text) == nil {
		raw = convertString(raw, text, &value)
	}
	if unmarshal(raw, &value) != nil {
		return zero, fmt.Errorf("column %q cannot be read as %s", column, reflect.TypeFor[T]())
	}
	return value, nil
}

// convertString rewrites the JSON string raw, which holds text, into the form
// that encoding/json expects for dst.
func convertString(raw []byte, text string, dst any) []byte {
	switch dst.(type) {
	case *float64, **float64:
		if jsontext.IsNumber([]byte(text)) {
			return []byte(text)
		}
	case *time.Time, **time.Time:
		for _, layout := range []string{time.DateOnly, "2006-01-02T15:04:05"} {
			if at, err := time.Parse(layout, text); err == nil {
				return strconv.AppendQuote(nil, at.Format(time.RFC3339Nano))
			}
		}
	}
	return raw
}

// Decode stores the row in dst, a pointer to a struct or a map, exactly as
// encoding/json would. So a numeric needs a string or a json.Number, and only a
// timestamptz fits a time.Time; [Get] converts more.
func (v Values) Decode(dst any) error {
	object, err := json.Marshal(v)
	if err == nil {
		err = unmarshal(object, dst)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		column, _, _ := strings.Cut(mismatch.Field, ".")
		return fmt.Errorf("column %q does not fit %T", column, dst)
	}
	if err != nil {
		return fmt.Errorf("the row cannot be read into %T", dst)
	}
	return nil
}

// unmarshal is json.Unmarshal, except that a number in an interface keeps its digits.
func unmarshal(raw []byte, dst any) error {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	return decoder.Decode(dst)
}
