package schema

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/sinks/postgres/internal/metadata"
	"github.com/pgwake/pgwake/sinks/postgres/internal/pipeline"
)

// A type that no longer fits is not altered but retired: it is renamed, a new
// one takes its name, and each table converts when its own schema event comes.
// That works inside any transaction, and whoever else uses the type. Only enum
// labels change in place, as they change often and a conversion rewrites tables.
// A type that others use keeps its name and labels when it is retired.

// actualType is a type as the replica's catalog has it.
type actualType struct {
	SQL, Schema, Name string
	Kind              event.Kind
	// Parts are the labels, the fields, or the one type beneath.
	Parts []string
}

//go:embed sql/type.sql
var typeSQL string

func (s *Types) describe(ctx context.Context, oid uint32) actualType {
	return pipeline.Ask[actualType](ctx, s.db, typeSQL, oid)
}

// wanted returns what the replica's type for t should be, but for SQL. It resolves
// the types that t is built on.
func (s *Types) wanted(ctx context.Context, t *event.Type) actualType {
	parts := labelNames(t.Labels)
	if t.Elem != nil {
		parts = []string{s.resolve(ctx, t.Elem, t.ElemSQL)}
	}
	for _, field := range t.Fields {
		parts = append(parts, pg.Ident(field.Name)+" "+s.resolve(ctx, field.Type, field.SQL))
	}
	return actualType{Schema: s.names.schemaFor(t.Schema), Name: t.Name, Kind: t.Kind, Parts: parts}
}

func (a actualType) fits(want actualType) bool {
	return a.Kind == want.Kind && slices.Equal(a.Parts, want.Parts)
}

// listed returns the metadata of a replica type, retired or not, or nil.
func (s *Types) listed(oid uint32) *metadata.Type {
	return s.inventory.FindType(func(stored *metadata.Type) bool { return stored.OID == oid })
}

// standingFor returns the metadata of the type that has t's OID in a source database, or nil.
func (s *Types) standingFor(database string, t *event.Type) *metadata.Type {
	return s.inventory.FindType(func(stored *metadata.Type) bool { return !stored.Retired && stored.StandsFor(database, t) })
}

// define makes the replica's enum, domain, composite or range fit the source's, and returns its name.
func (s *Types) define(ctx context.Context, t *event.Type) string {
	want := s.wanted(ctx, t)
	name := pg.Ident(want.Schema, want.Name)
	found := s.names.vacate(ctx, want.Schema, want.Name)
	// The name counts first: an OID alone may be a coincidence after a restore.
	// Types of two schemas may map to one name, and must not pass for each other.
	byName := s.inventory.FindType(func(stored *metadata.Type) bool {
		return !stored.Retired && stored.Name == name && cmp.Or(stored.Schema, t.Schema) == t.Schema
	})
	stored := cmp.Or(byName, s.standingFor(s.database, t))
	unlisted := &metadata.Type{OID: found.Type}
	switch {
	case stored != nil && s.belongsToSource(ctx, stored):
		return s.describe(ctx, stored.OID).SQL
	case stored != nil:
		stored = s.update(ctx, stored, t, want, found)
	case found.Type != 0 && s.listed(found.Type) == nil && s.describe(ctx, found.Type).fits(want) && !s.inventory.Sharers(ctx, unlisted).Maker:
		// A type of the user's will do if it is the same. Another stream's would change with its source.
		stored = unlisted
	default:
		stored = s.create(ctx, t, want, found.free())
	}
	sameSource := stored.StandsFor(s.database, t)
	stored.Early = slices.DeleteFunc(stored.Early, func(label event.Label) bool { return !sameSource || hasLabel(t.Labels, label) })
	stored.Source, stored.Database = t.OID, s.database
	stored.Schema, stored.Name = t.Schema, name
	stored.Labels = t.Labels
	s.inventory.SaveType(stored)
	return s.describe(ctx, stored.OID).SQL
}

// update brings a listed type up to date, or returns its replacement. found has the wanted name.
func (s *Types) update(ctx context.Context, stored *metadata.Type, t *event.Type, want actualType, found holder) *metadata.Type {
	actual := s.describe(ctx, stored.OID)
	fits := actual.fits(want)
	if fits && !found.free() {
		return stored
	}
	// The sink may rename a type or its labels only if that touches nobody else's data.
	others := s.inventory.Sharers(ctx, stored)
	mayAlter := !others.Copy && (stored.Made || !others.User)
	if !fits && mayAlter && actual.Kind == event.Enum && stored.StandsFor(s.database, t) {
		var renames []rename
		renames, fits = followLabels(&stored.TypeState, actual.Parts, t.Labels)
		for _, r := range renames {
			s.db.Queue(fmt.Sprintf("alter type %s rename value %s to %s", actual.SQL, pg.Literal(r.from), pg.Literal(r.to)))
		}
	}
	if !fits {
		stored.Retired = true
		s.inventory.SaveType(stored)
		s.names.renames++ // Even under its old name, no cache may give it out.
		if mayAlter {
			s.names.moveAside(ctx, "type", actual.Schema, actual.Name)
		}
		return s.create(ctx, t, want, found.free() || mayAlter && stored.OID == found.Type)
	}
	if found.free() && mayAlter {
		// It changes schema under a spare name, as either schema may have a use for
		// its other name, or its array's.
		spare := s.names.moveAside(ctx, "type", actual.Schema, actual.Name)
		if actual.Schema != want.Schema {
			s.db.Queue("alter type " + pg.Ident(actual.Schema, spare) + " set schema " + pg.Ident(want.Schema))
		}
		s.db.Queue("alter type " + pg.Ident(want.Schema, spare) + " rename to " + pg.Ident(want.Name))
	}
	return stored
}

// create leaves alone whatever else has the type's name, and takes a spare one.
func (s *Types) create(ctx context.Context, t *event.Type, want actualType, nameIsFree bool) *metadata.Type {
	if nameIsFree && t.Kind == event.Range {
		// A renamed range leaves its old name with its constructors.
		nameIsFree = pipeline.Ask[bool](ctx, s.db, `select to_json(not exists (
			select from pg_proc p join pg_namespace n on n.oid = p.pronamespace where (nspname, proname) = ($1, $2)))`, want.Schema, want.Name)
	}
	if !nameIsFree {
		want.Name = s.names.spare(ctx, want.Name)
	}
	name := pg.Ident(want.Schema, want.Name)
	switch t.Kind {
	case event.Enum:
		labels := make([]string, len(want.Parts))
		for i, label := range want.Parts {
			labels[i] = pg.Literal(label)
		}
		s.db.Queue("create type " + name + " as enum (" + strings.Join(labels, ", ") + ")")
	case event.Domain:
		s.db.Queue("create domain " + name + " as " + want.Parts[0])
	case event.Range:
		s.createRange(ctx, t, want)
	default:
		s.db.Queue("create type " + name + " as (" + strings.Join(want.Parts, ", ") + ")")
	}
	oid := pipeline.Ask[uint32](ctx, s.db, "select to_json($1::regtype::oid::bigint)", name)
	return &metadata.Type{OID: oid, TypeState: metadata.TypeState{Made: true}}
}

// createRange lets Postgres name the multirange, unless that name is taken.
func (s *Types) createRange(ctx context.Context, t *event.Type, want actualType) {
	const duplicateObject, duplicateFunction = "42710", "42723"
	subtype := want.Parts[0]
	create := "create type " + pg.Ident(want.Schema, want.Name) + " as range (subtype = " + subtype
	// The collation decides which bound is the lower, so under another some of the source's ranges are invalid.
	var collation string
	if pipeline.Ask[bool](ctx, s.db, "select to_json(typcollation <> 0) from pg_type where oid = $1::regtype", subtype) {
		s.source.read(ctx, func(db *pipeline.Conn) {
			collation = pipeline.Ask[string](ctx, db, `select to_json(c.oid::regcollation::text) from pg_range r
				join pg_collation c on c.oid = r.rngcollation where r.rngtypid = $1::oid and c.collprovider <> 'd'`, t.OID)
		})
	}
	if collation != "" && pipeline.Ask[bool](ctx, s.db, "select to_json(to_regcollation($1) is not null)", collation) {
		create += ", collation = " + collation
	}
	if s.db.Try(ctx, create+")", duplicateObject, duplicateFunction) != nil {
		s.db.Queue(create + ", multirange_type_name = " + pg.Ident(want.Schema, s.names.spare(ctx, want.Name+"_multirange")) + ")")
	}
}

// belongsToSource reports whether a type is the source's own, as it is when the
// sink is another schema of the same database. Such a type is never altered.
func (s *Types) belongsToSource(ctx context.Context, stored *metadata.Type) bool {
	return !stored.Made && stored.OID == stored.Source && s.source.isReplica(ctx)
}

// giveUpName frees a name that a table needs, as when a table's row type
// reached the replica before the table.
func (s *Types) giveUpName(ctx context.Context, oid uint32, name string) {
	if stored := s.listed(oid); stored == nil || !stored.Made {
		s.db.Refuse("a type that this stream did not make has the name %s at the replica; rename it, or use another schema with #schema=NAME", name)
	}
	actual := s.describe(ctx, oid)
	s.names.moveAside(ctx, "type", actual.Schema, actual.Name)
}

// dropRetired drops the retired types that nothing uses any more, latest first,
// as a later type may be built on an earlier.
func (s *Types) dropRetired(ctx context.Context) {
	for _, stored := range slices.Backward(slices.Clone(s.inventory.Types)) {
		if !stored.Retired || !stored.Made {
			continue
		}
		unused := pipeline.Ask[string](ctx, s.db, `select to_json(format_type(y.oid, null)) from pg_type y where y.oid = $1 and not exists (
			select from pg_depend where refclassid = 'pg_type'::regclass and refobjid in (y.oid, y.typarray) and deptype = 'n')`, stored.OID)
		if unused != "" && !s.inventory.Sharers(ctx, stored).Copy && s.db.Try(ctx, "drop type "+unused, pipeline.DependentObjects) == nil {
			s.inventory.ForgetType(stored)
		}
	}
}
