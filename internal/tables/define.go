package tables

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/event"
)

// Settings are the parts of a stream's configuration that shape its tables.
type Settings struct {
	// Source identifies the database.
	Source  string
	Before  bool
	MaskKey string
	// Silent keeps the first copy of newly selected tables out of the log.
	Silent bool
	// ByName says that the feed knows tables and columns only by their names.
	ByName bool
	// ByStatement says that the feed misses writes through a parent that it does not know of.
	ByStatement bool
}

var textType = &event.Type{OID: 25, Schema: "pg_catalog", Name: "text", Kind: event.Base}

// revision works out a table's next definition and shape from its last.
type revision struct {
	Settings
	// old and oldShape are nil for a new table.
	old      *Definition
	oldShape *event.Shape
	// same says that the relation is the same one, so that attnums carry over.
	same bool
	// enums are those that the chosen tables now use, by OID.
	enums map[uint32]*event.Type
	// resending says that the index is still behind an earlier change of definition.
	resending bool

	next  Definition
	shape *event.Shape
	effect
}

func (r *revision) run(choice catalog.Choice) {
	r.next = Definition{Source: choice.Table, Filter: choice.Filter, Hidden: choice.Hidden(), HiddenNames: choice.HiddenNames, Allowlisted: choice.Allowlisted}
	r.shape = &event.Shape{Source: r.Source, OID: choice.OID, Schema: choice.Schema, Name: choice.Name, Before: r.Before}
	if r.old != nil {
		r.next.ID, r.next.LastColumn, r.shape.Table = r.old.ID, r.old.LastColumn, r.old.ID
	}
	for i := range choice.Columns {
		column := &choice.Columns[i]
		treatment := choice.Treatments[column.Attnum]
		if treatment == catalog.Hash {
			r.next.MaskKey = Fingerprint(r.MaskKey)
		}
		if treatment != catalog.Exclude {
			r.addColumn(column, treatment)
		}
		if treatment == catalog.Exclude || treatment == catalog.Redact {
			column.Missing = nil // the definition is stored, and this is the older rows' value
		}
	}
	for _, attnum := range choice.Key {
		r.shape.Key = append(r.shape.Key, slices.IndexFunc(r.shape.Columns, func(c event.Column) bool { return c.Attnum == attnum }))
	}
	r.shape.Before = r.shape.Before || len(r.shape.Key) == 0
	if r.old != nil {
		r.compareTables()
	}
}

// Fingerprint tells one mask key from another, without giving it away.
func Fingerprint(maskKey string) string {
	return hex.EncodeToString(mask(catalog.Hash, hmac.New(sha256.New, []byte(maskKey)), []byte("pgwake")))[:8]
}

// former returns the column as it was in the old definition, or nil.
func (r *revision) former(column *catalog.Column) *catalog.Column {
	if r.old == nil {
		return nil
	}
	if r.same {
		return r.old.Source.Column(column.Attnum)
	}
	if i := slices.IndexFunc(r.old.Source.Columns, func(c catalog.Column) bool { return c.Name == column.Name }); i >= 0 {
		return &r.old.Source.Columns[i]
	}
	return nil
}

func (r *revision) addColumn(source *catalog.Column, treatment catalog.Treatment) {
	column := event.Column{Attnum: source.Attnum, Name: source.Name, SQL: source.SQL, Type: source.Type, NotNull: source.NotNull, Mask: string(treatment)}
	if treatment != "" {
		column.SQL, column.Type = "text", textType
	}
	was, at := r.former(source), -1
	if was != nil {
		at = slices.IndexFunc(r.oldShape.Columns, func(c event.Column) bool { return c.Attnum == was.Attnum })
	}
	if at >= 0 {
		before := r.oldShape.Columns[at]
		column.ID, column.Fill = before.ID, before.Fill
		column.Epoch, column.Revision = before.Epoch, before.Revision
		r.compareColumns(was, source, &before, &column)
	} else {
		r.next.LastColumn++
		column.ID = r.next.LastColumn
		if r.old != nil {
			r.added(source, &column)
		}
	}
	r.shape.Before = r.shape.Before || column.Type.IsGeometry()
	r.shape.Columns = append(r.shape.Columns, column)
}

// added finds the value that existing rows take in a new column.
func (r *revision) added(source *catalog.Column, column *event.Column) {
	appended := r.same && int(source.Attnum) > r.old.Source.Attributes
	if !appended || r.rewritten() || source.Generated != "" || !r.sameLeaves() {
		r.resend("column " + source.Name + " was added with values that differ by row")
	}
	var value []byte
	if source.Missing != nil && appended {
		value = SoleElement(*source.Missing)
	}
	if value = mask(catalog.Treatment(column.Mask), hmac.New(sha256.New, []byte(r.MaskKey)), value); value != nil {
		column.Fill = new(string(value))
	}
}

var arrayUnescaper = strings.NewReplacer(`\\`, `\`, `\"`, `"`)

// SoleElement returns the text of the one element, not NULL, of an array literal.
func SoleElement(array string) []byte {
	element := array[1 : len(array)-1]
	if strings.HasPrefix(element, `"`) {
		element = arrayUnescaper.Replace(element[1 : len(element)-1])
	}
	return append([]byte{}, element...)
}
