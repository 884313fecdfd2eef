package postgres

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
)

// A type that no longer fits is not altered but retired: it is renamed, a new
// one takes its name, and each table converts when its own schema event comes.
// That works inside any transaction, and whoever else uses the type. Only enum
// labels change in place, as they change often and a conversion rewrites tables.
// A type that others have a stake in keeps its name and labels when it is retired.

// typeRow is a replica type that stands, or stood, for one of the source's.
type typeRow struct {
	OID   uint32 `json:"oid"`
	State struct {
		// Source is the type's OID on the source, or zero if that is not known.
		Source uint32 `json:"source"`
		// Database is where that OID holds, and Schema the type's there. Format 1 lacks both.
		Database string `json:"database,omitempty"`
		Schema   string `json:"schema,omitempty"`
		// Name is the name that the type was meant to have.
		Name   string        `json:"name"`
		Labels []event.Label `json:"labels,omitempty"`
		// Ahead are labels that were added before their schema event, by their present names.
		Ahead []event.Label `json:"ahead,omitempty"`
		// Made says that the sink created the type.
		Made    bool `json:"made,omitempty"`
		Retired bool `json:"retired,omitempty"`
	} `json:"state"`
}

// standsFor reports whether the row's OIDs are those of t in that source database.
func (row *typeRow) standsFor(database string, t *event.Type) bool {
	return row.State.Source == t.OID && cmp.Or(row.State.Database, database) == database
}

// actualType is a type as the replica's catalog has it.
type actualType struct {
	SQL    string     `json:"sql"`
	Schema string     `json:"schema"`
	Name   string     `json:"name"`
	Kind   event.Kind `json:"kind"`
	// Parts are the labels, the fields, or the one type beneath.
	Parts []string `json:"parts"`
}

func (s *sink) actualType(ctx context.Context, oid uint32) (actualType, error) {
	return ask[actualType](ctx, s.session, script("type"), number(oid))
}

func (s *sink) findType(test func(*typeRow) bool) *typeRow {
	for _, row := range s.book.Types {
		if !row.State.Retired && test(row) {
			return row
		}
	}
	return nil
}

// listedType returns the ledger's row for a replica type, retired or not, or nil.
func (s *sink) listedType(oid uint32) *typeRow {
	at := slices.IndexFunc(s.book.Types, func(row *typeRow) bool { return row.OID == oid })
	if at < 0 {
		return nil
	}
	return s.book.Types[at]
}

// parts returns what actualType.Parts should be.
func (s *sink) parts(ctx context.Context, t *event.Type) ([]string, error) {
	if t.Elem != nil {
		spelled, err := s.spell(ctx, t.Elem, t.ElemSQL)
		return []string{spelled}, err
	}
	parts := labelNames(t.Labels)
	for _, field := range t.Fields {
		spelled, err := s.spell(ctx, field.Type, field.SQL)
		if err != nil {
			return nil, err
		}
		parts = append(parts, pg.Ident(field.Name)+" "+spelled)
	}
	return parts, nil
}

// typeName is the name that a type is meant to have at the replica.
func (s *sink) typeName(t *event.Type) string { return pg.Ident(s.opts.schemaFor(t.Schema), t.Name) }

// define makes the replica's enum, domain, composite or range fit the source's.
func (s *sink) define(ctx context.Context, t *event.Type) (string, error) {
	parts, err := s.parts(ctx, t)
	if err != nil {
		return "", err
	}
	found, err := s.vacate(ctx, s.opts.schemaFor(t.Schema), t.Name)
	if err != nil {
		return "", err
	}
	// The name counts first: an OID alone may be a coincidence after a restore.
	// Types of two schemas may map to one name, and must not pass for each other.
	row := s.findType(func(row *typeRow) bool {
		return row.State.Name == s.typeName(t) && cmp.Or(row.State.Schema, t.Schema) == t.Schema
	})
	if row == nil {
		row = s.findType(func(row *typeRow) bool { return row.standsFor(s.types.database, t) })
	}
	if row != nil {
		return s.redefine(ctx, row, t, parts, found)
	}
	if found.Type == 0 || s.listedType(found.Type) != nil {
		return s.createType(ctx, t, parts, found.free())
	}
	// A type of the user's will do if it is the same. Another stream's would change with its source.
	row = &typeRow{OID: found.Type}
	actual, err := s.actualType(ctx, row.OID)
	if err != nil {
		return "", err
	}
	others, err := s.sharers(ctx, row)
	if err != nil {
		return "", err
	}
	if actual.fits(t, parts) && !others.Maker {
		return s.track(ctx, row, t)
	}
	return s.createType(ctx, t, parts, false)
}

func (a actualType) fits(t *event.Type, parts []string) bool {
	return a.Kind == t.Kind && slices.Equal(a.Parts, parts)
}

// redefine brings a tracked type up to date, or replaces it. found is what has its name.
func (s *sink) redefine(ctx context.Context, row *typeRow, t *event.Type, parts []string, found occupant) (string, error) {
	actual, err := s.actualType(ctx, row.OID)
	if err != nil {
		return "", err
	}
	if theirs, err := s.belongsToSource(ctx, row); err != nil || theirs {
		return actual.SQL, err
	}
	fits := actual.fits(t, parts)
	if fits && !found.free() {
		return s.track(ctx, row, t)
	}
	mayAlter, err := s.mayAlter(ctx, row)
	if err != nil {
		return "", err
	}
	if !fits && mayAlter && actual.Kind == event.Enum && row.standsFor(s.types.database, t) {
		fits = s.followLabels(row, actual, t)
	}
	if !fits {
		if err := s.retire(ctx, row, actual, mayAlter); err != nil {
			return "", err
		}
		return s.createType(ctx, t, parts, found.free() || mayAlter && row.OID == found.Type)
	}
	if found.free() && mayAlter {
		if err := s.moveType(ctx, actual, s.opts.schemaFor(t.Schema), t.Name); err != nil {
			return "", err
		}
	}
	return s.track(ctx, row, t)
}

// createType leaves alone whatever else has the type's name, and takes another.
func (s *sink) createType(ctx context.Context, t *event.Type, parts []string, nameIsFree bool) (string, error) {
	schema, name := s.opts.schemaFor(t.Schema), t.Name
	var err error
	if nameIsFree && t.Kind == event.Range {
		// A renamed range leaves its old name with its constructors.
		nameIsFree, err = ask[bool](ctx, s.session, `select to_json(not exists (
			select from pg_proc p join pg_namespace n on n.oid = p.pronamespace where (nspname, proname) = ($1, $2)))`, schema, name)
		if err != nil {
			return "", err
		}
	}
	if !nameIsFree {
		if name, err = s.spareName(ctx, name); err != nil {
			return "", err
		}
	}
	created := pg.Ident(schema, name)
	switch t.Kind {
	case event.Enum:
		s.queue("create type " + created + " as enum (" + joined(parts, ", ", pg.Literal) + ")")
	case event.Domain:
		s.queue("create domain " + created + " as " + parts[0])
	case event.Range:
		if err := s.createRange(ctx, t, name, parts[0]); err != nil {
			return "", err
		}
	default:
		s.queue("create type " + created + " as (" + strings.Join(parts, ", ") + ")")
	}
	row := &typeRow{}
	row.State.Made = true
	if row.OID, err = ask[uint32](ctx, s.session, "select to_json($1::regtype::oid::bigint)", created); err != nil {
		return "", err
	}
	return s.track(ctx, row, t)
}

// track records that row stands for t, and returns its spelling.
func (s *sink) track(ctx context.Context, row *typeRow, t *event.Type) (string, error) {
	if !slices.Contains(s.book.Types, row) {
		s.book.Types = append(s.book.Types, row)
	}
	current := row.standsFor(s.types.database, t)
	row.State.Ahead = slices.DeleteFunc(row.State.Ahead, func(label event.Label) bool { return !current || labelWithOID(t.Labels, label.OID) >= 0 })
	row.State.Source, row.State.Database = t.OID, s.types.database
	row.State.Schema, row.State.Name = t.Schema, s.typeName(t)
	row.State.Labels = t.Labels
	if err := s.saveType(row); err != nil {
		return "", err
	}
	actual, err := s.actualType(ctx, row.OID)
	return actual.SQL, err
}
