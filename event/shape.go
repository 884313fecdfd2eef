package event

import (
	"iter"
	"slices"
)

// Shape is one version of a table's definition, as the stream sees it: without
// excluded columns, and with masked ones as text. A Shape never changes once
// it is in the log; a schema change makes a new one.
type Shape struct {
	// ID numbers the shapes of a stream.
	ID uint32 `json:"id"`
	// Table identifies the table within the stream, across renames.
	Table uint32 `json:"table"`
	// Source identifies the source database, and OID the table within it.
	Source string `json:"source,omitempty"`
	OID    uint32 `json:"oid"`
	// Schema and Name name the table. Neither is quoted.
	Schema  string   `json:"schema"`
	Name    string   `json:"name"`
	Columns []Column `json:"columns"`
	// Key holds the key's positions in Columns, in index order. It is empty
	// for a table without a key.
	Key []int `json:"key,omitempty"`
	// Before says that updates and deletes show the whole previous row.
	Before bool `json:"before,omitempty"`
}

// Column is a column of a Shape.
type Column struct {
	// ID identifies the column within its table, across renames. A column that
	// is dropped and added again gets a new one.
	ID int `json:"id"`
	// Attnum is the column's number on the source.
	Attnum int16  `json:"attnum"`
	Name   string `json:"name"`
	// SQL is the type as a column definition spells it, schema-qualified
	// outside pg_catalog: "numeric(12,2)", "public.mood[]".
	SQL     string `json:"sql"`
	Type    *Type  `json:"type"`
	NotNull bool   `json:"not_null,omitempty"`
	// Mask names how the values are masked, and is empty if they are not.
	Mask string `json:"mask,omitempty"`
	// Fill is the value, as Postgres's text, of rows that were there before
	// the column was added. Nil is NULL. Rows that differ are sent again.
	Fill *string `json:"fill,omitempty"`
	// Epoch rises when a change voids the column's earlier values, such as
	// ALTER TYPE … USING. Every row is then sent again. If the type changes and
	// Epoch does not, the old text is valid input for the new type.
	Epoch int `json:"epoch,omitempty"`
	// Revision rises when the column's values stay valid, but the same text may
	// now stand for something else, as when two enum labels trade names. Every row
	// is then sent again too.
	Revision int `json:"revision,omitempty"`
}

// Kind is the family that a Type belongs to.
type Kind string

// The kinds of type, as pg_type has them. Base is every type of no other kind.
const (
	Base       Kind = "base"
	Array      Kind = "array"
	Enum       Kind = "enum"
	Composite  Kind = "composite"
	Domain     Kind = "domain"
	Range      Kind = "range"
	Multirange Kind = "multirange"
)

// Type describes a Postgres type well enough to render its values and to
// create it in another database.
type Type struct {
	OID uint32 `json:"oid"`
	// Schema and Name are as in pg_type: "pg_catalog" and "int4".
	Schema string `json:"schema"`
	Name   string `json:"name"`
	Kind   Kind   `json:"kind"`
	// Extension names the extension that owns the type, if one does.
	Extension string `json:"extension,omitempty"`
	// Elem is an array's element, a domain's base type, a range's subtype or a
	// multirange's range. ElemSQL spells it as Column.SQL does.
	Elem    *Type  `json:"elem,omitempty"`
	ElemSQL string `json:"elem_sql,omitempty"`
	// Delimiter separates an array's elements: "," for all but a few types.
	Delimiter string `json:"delimiter,omitempty"`
	// Labels are an enum's values, in order, and Fields a composite's attributes.
	Labels []Label `json:"labels,omitempty"`
	Fields []Field `json:"fields,omitempty"`
	// Decimals is set for money whose currency, by the source's lc_monetary, has
	// other than the two that its text is printed with.
	Decimals *int `json:"decimals,omitempty"`
}

// Label is a value of an enum. Its OID survives a rename.
type Label struct {
	OID  uint32 `json:"oid"`
	Name string `json:"name"`
}

// Field is an attribute of a composite type. Its Attnum survives a rename.
type Field struct {
	Attnum int16  `json:"attnum"`
	Name   string `json:"name"`
	SQL    string `json:"sql"`
	Type   *Type  `json:"type"`
}

// Underlying returns the type beneath any domains.
func (t *Type) Underlying() *Type {
	for t.Kind == Domain {
		t = t.Elem
	}
	return t
}

// Within yields the type, and every type that it is built on.
func (t *Type) Within() iter.Seq[*Type] {
	return func(yield func(*Type) bool) {
		for queue := []*Type{t}; len(queue) > 0; queue = queue[1:] {
			next := queue[0]
			if !yield(next) {
				return
			}
			if next.Elem != nil {
				queue = append(queue, next.Elem)
			}
			for _, field := range next.Fields {
				queue = append(queue, field.Type)
			}
		}
	}
}

// SameDefinition reports whether two types have the same names, labels and
// fields, at every depth. It ignores OIDs, which differ between databases.
func (t *Type) SameDefinition(other *Type) bool {
	if t == nil || other == nil {
		return t == other
	}
	sameField := func(a, b Field) bool {
		return a.Name == b.Name && a.SQL == b.SQL && a.Type.SameDefinition(b.Type)
	}
	return t.Schema == other.Schema && t.Name == other.Name && t.Kind == other.Kind &&
		t.ElemSQL == other.ElemSQL && t.Elem.SameDefinition(other.Elem) &&
		slices.EqualFunc(t.Labels, other.Labels, func(a, b Label) bool { return a.Name == b.Name }) &&
		slices.EqualFunc(t.Fields, other.Fields, sameField)
}

// SameType reports whether two columns have the same type, modifiers included.
func (c *Column) SameType(other *Column) bool {
	return c.SQL == other.SQL && c.Type.SameDefinition(other.Type)
}

// IsMoney reports whether the type is money, and not a domain or an array of it.
func (t *Type) IsMoney() bool { return t.Schema == "pg_catalog" && t.Name == "money" }

// IsGeometry reports whether values are PostGIS geometries or geographies,
// whose text is hex EWKB.
func (t *Type) IsGeometry() bool {
	t = t.Underlying()
	return t.Extension == "postgis" && (t.Name == "geometry" || t.Name == "geography")
}

// Position returns the index in Columns of the column with this ID, or -1.
func (s *Shape) Position(columnID int) int {
	for i := range s.Columns {
		if s.Columns[i].ID == columnID {
			return i
		}
	}
	return -1
}

// KeyIDs returns the IDs of the key's columns, in index order.
func (s *Shape) KeyIDs() []int {
	ids := make([]int, len(s.Key))
	for i, position := range s.Key {
		ids[i] = s.Columns[position].ID
	}
	return ids
}

// SameKey reports whether rows keep their identity from one shape of a table to
// another: the key has the same columns, in any order, each with the same Epoch.
func (s *Shape) SameKey(other *Shape) bool {
	for _, position := range other.Key {
		column := &other.Columns[position]
		own := s.Position(column.ID)
		if !slices.Contains(s.Key, own) || s.Columns[own].Epoch != column.Epoch {
			return false
		}
	}
	return len(s.Key) == len(other.Key)
}

// String returns the table's name as schema.table, unquoted.
func (s *Shape) String() string { return s.Schema + "." + s.Name }
