package tables

import (
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pgtext"
)

// A validator reports whether text is a value of a type as the stream knows it.
//
// Enums and composites change without touching a table, so a row may have been
// printed under a version of one that no schema event describes: queued before
// a label's rename, or scanned just after it. No replica could store that row.
type validator func(text []byte) bool

// validatorFor returns nil for a type whose text no DDL can change.
func validatorFor(t *event.Type) validator {
	switch t = t.Underlying(); t.Kind {
	case event.Enum:
		return enumValidator(t)
	case event.Composite:
		return recordValidator(t.Fields)
	case event.Array:
		return arrayValidator(t)
	case event.Range:
		return rangeValidator(t)
	}
	return nil
}

// accepts takes NULL, and any text if there is no validator.
func (v validator) accepts(text []byte) bool { return v == nil || text == nil || v(text) }

func enumValidator(t *event.Type) validator {
	labels := make(map[string]bool, len(t.Labels))
	for _, label := range t.Labels {
		labels[label.Name] = true
	}
	return func(text []byte) bool {
		// In a SQL_ASCII database, the catalog's JSON has replaced what is not UTF-8.
		return labels[string(text)] || labels[string([]rune(string(text)))]
	}
}

func recordValidator(fields []event.Field) validator {
	validators := make([]validator, len(fields))
	for i, field := range fields {
		validators[i] = validatorFor(field.Type)
	}
	var values [][]byte
	var scratch []byte
	return func(text []byte) bool {
		if len(fields) == 0 {
			return string(text) == "()"
		}
		scratch = scratch[:0]
		var err error
		values, err = pgtext.AppendFields(values[:0], &scratch, text)
		if err != nil || len(values) != len(fields) {
			return false
		}
		for i, value := range values {
			if !validators[i].accepts(value) {
				return false
			}
		}
		return true
	}
}

func arrayValidator(t *event.Type) validator {
	element := validatorFor(t.Elem)
	if element == nil {
		return nil
	}
	var scratch []byte
	accepts := func(_ pgtext.Token, value []byte) bool { return element.accepts(value) }
	return func(text []byte) bool { return pgtext.WalkArray(text, ',', &scratch, accepts) }
}

func rangeValidator(t *event.Type) validator {
	element := validatorFor(t.Elem)
	if element == nil {
		return nil
	}
	var scratch []byte
	return func(text []byte) bool {
		scratch = scratch[:0]
		bounds, err := pgtext.AppendBounds(nil, &scratch, text)
		return err == nil && (len(bounds) == 0 || element.accepts(bounds[0]) && element.accepts(bounds[1]))
	}
}
