package schema

import (
	"context"
	"slices"
	"strings"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/sinks/postgres/internal/metadata"
	"github.com/pgwake/pgwake/sinks/postgres/internal/pipeline"
	"github.com/pgwake/pgwake/sinks/postgres/internal/relation"
)

// Types gives the replica a type for each of the source's.
type Types struct {
	db        *pipeline.Conn
	inventory *metadata.Inventory
	names     *names
	source    *source
	srids     *SRIDs
	// database is the source of the last shape, and defined caches its types by OID.
	database string
	defined  map[uint32]definedType
}

// definedType is the replica's name for a version of a type, as of names.renames.
type definedType struct {
	source  *event.Type
	sql     string
	renames int
}

// keptAsText are built-in types that cannot be read back elsewhere: their text
// names objects of the source, or they take no input.
var keptAsText = []string{
	"regclass", "regcollation", "regconfig", "regdatabase", "regdictionary", "regnamespace", "regoper", "regoperator",
	"regproc", "regprocedure", "regrole", "regtype", "aclitem", "gtsvector",
	"pg_node_tree", "pg_ndistinct", "pg_dependencies", "pg_mcv_list",
}

// forColumns resolves each column's type. Making one type may rename another
// that was resolved before it, and then they are all resolved once more.
func (s *Types) forColumns(ctx context.Context, shape *event.Shape) []string {
	if s.defined == nil || s.database != shape.Source { // Another database's OIDs mean other types.
		s.database, s.defined = shape.Source, map[uint32]definedType{}
	}
	types := make([]string, len(shape.Columns))
	for range 2 {
		before := s.names.renames
		for i, column := range shape.Columns {
			types[i] = s.resolve(ctx, column.Type, column.SQL)
		}
		if s.names.renames == before {
			break
		}
	}
	return types
}

// resolve returns the replica's type for one that the source spells as sql, as
// format_type would print it. It creates or updates the type as needed.
func (s *Types) resolve(ctx context.Context, t *event.Type, sql string) string {
	switch element, isArray := strings.CutSuffix(sql, "[]"); {
	case isArray && t.Kind == event.Array:
		return s.resolve(ctx, t.Elem, element) + "[]"
	case relation.BuiltIn(t) && slices.Contains(keptAsText, t.Name):
		return "text"
	case relation.BuiltIn(t):
		return sql
	case t.Extension != "":
		name := s.cached(ctx, t, s.extensionType)
		s.srids.copyForModifier(ctx, t, sql)
		return name + modifier(sql)
	case t.Kind == event.Base:
		return "text" // Its functions are the source's own.
	case t.Kind == event.Multirange:
		return pipeline.Ask[string](ctx, s.db, "select to_json(format_type(rngmultitypid, null)) from pg_range where rngtypid = $1::regtype",
			s.resolve(ctx, t.Elem, t.ElemSQL))
	}
	return s.cached(ctx, t, s.define)
}

// cached calls find only for a new version of t, or after a rename.
func (s *Types) cached(ctx context.Context, t *event.Type, find func(context.Context, *event.Type) string) string {
	known := s.defined[t.OID]
	if known.renames != s.names.renames || !t.SameDefinition(known.source) || !slices.Equal(known.source.Labels, t.Labels) {
		known.sql = find(ctx, t)
		s.defined[t.OID] = definedType{t, known.sql, s.names.renames}
	}
	return known.sql
}

// modifier returns the end of a spelling such as public.geometry(Point,4326).
func modifier(sql string) string {
	quoted := false
	for i, char := range sql {
		if char == '"' {
			quoted = !quoted
		} else if char == '(' && !quoted {
			return sql[i:]
		}
	}
	return ""
}

// extensionType finds an extension's type wherever the replica has installed it.
func (s *Types) extensionType(ctx context.Context, t *event.Type) string {
	schema := s.names.extension(ctx, t.Extension, t.Schema)
	name := pipeline.Ask[string](ctx, s.db, "select to_json(format_type(coalesce(to_regtype($1), to_regtype($2)), null))",
		pg.Ident(schema, t.Name), pg.Ident(t.Schema, t.Name))
	if name == "" {
		s.db.Refuse("the replica's extension %s has no type %s; run ALTER EXTENSION %s UPDATE there", t.Extension, t.Name, pg.Ident(t.Extension))
	}
	return name
}
