package tables

import (
	"reflect"
	"slices"

	"github.com/pgwake/pgwake/event"
)

// typeChange is what a change inside a type does to stored values.
type typeChange int

const (
	kept typeChange = iota
	// respelled values may print differently, as after an enum's RENAME VALUE.
	respelled
	// revised values may print as before and yet be others to a consumer: an
	// attribute was renamed, one label has taken another's text, or money is in
	// another currency.
	revised
	// voided values are not valid input for the new type.
	voided
)

// compareTypes compares two versions of a column's type. In one database, labels
// and attributes of one type are known by their numbers, and otherwise by name.
func compareTypes(was, now *event.Type, oneDatabase bool) typeChange {
	if was == nil || now == nil || was.Kind != now.Kind {
		return kept // for the caller to judge, as a change of type
	}
	byNumber := oneDatabase && was.OID == now.OID
	change := compareLabels(was.Labels, now.Labels, byNumber)
	if !reflect.DeepEqual(was.Decimals, now.Decimals) {
		change = revised
	}
	sameField := func(a, b event.Field) bool {
		if byNumber {
			return a.Attnum == b.Attnum
		}
		return a.Name == b.Name && a.SQL == b.SQL
	}
	if !slices.EqualFunc(was.Fields, now.Fields, sameField) {
		return voided
	}
	for i, field := range was.Fields {
		if field.Name != now.Fields[i].Name {
			change = max(change, revised)
		}
		change = max(change, compareTypes(field.Type, now.Fields[i].Type, oneDatabase))
	}
	return max(change, compareTypes(was.Elem, now.Elem, oneDatabase))
}

func compareLabels(was, now []event.Label, byNumber bool) (change typeChange) {
	holders := make(map[string]uint32, len(now))
	for _, label := range now {
		holders[label.Name] = label.OID
	}
	for _, label := range was {
		switch holder, exists := holders[label.Name]; {
		case !exists:
			change = respelled
		case byNumber && holder != label.OID:
			return revised
		}
	}
	return change
}

// labelsMayHaveTraded reports whether, between two versions of a type, a label
// may for a while have had the text that another has now. The catalog keeps no
// former names, so that is so if several are new, or an old one was altered.
func labelsMayHaveTraded(now *event.Type, versionsBefore, versionsNow map[uint32]string) (traded bool) {
	for t := range now.Within() {
		added := 0
		for _, label := range t.Labels {
			version, known := versionsBefore[label.OID]
			if !known {
				added++
			}
			traded = traded || added > 1 || known && version != versionsNow[label.OID]
		}
	}
	return traded
}

func builtin(t *event.Type, names ...string) int {
	if t.Schema != "pg_catalog" {
		return -1
	}
	return slices.Index(names, t.Name)
}

func widens(was, now *event.Type) bool {
	from := builtin(was, "int2", "int4", "int8")
	return from >= 0 && builtin(now, "int2", "int4", "int8") > from
}

func bothText(was, now *event.Type) bool {
	return builtin(was, "text", "varchar") >= 0 && builtin(now, "text", "varchar") >= 0
}
