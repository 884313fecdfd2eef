package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
)

// typeCache remembers how the replica spells the source's types.
type typeCache struct {
	// database is the source of the shape being announced.
	database string
	// renames counts the times that a spelling may have gone stale.
	renames int
	// defined has the last definition seen of each type, by its OID on the source.
	defined map[uint32]definedType
	// extensions has their types' names, by extension and type.
	extensions map[[2]string]string
}

// from says whose types follow. Another database's OIDs mean other types.
func (c *typeCache) from(database string) {
	if c.database != database {
		c.database, c.defined = database, nil
	}
}

type definedType struct {
	source *event.Type
	sql    string
}

// textual are built-in types that cannot be read back elsewhere: their text
// names objects of the source, or they take no input. They are kept as text.
var textual = []string{
	"regclass", "regcollation", "regconfig", "regdatabase", "regdictionary", "regnamespace", "regoper", "regoperator",
	"regproc", "regprocedure", "regrole", "regtype", "aclitem", "gtsvector",
	"pg_node_tree", "pg_ndistinct", "pg_dependencies", "pg_mcv_list",
}

func builtIn(t *event.Type) bool {
	return t.Schema == "pg_catalog" && t.Extension == "" || t.Schema == "information_schema"
}

func ownType(column event.Column) bool { return !builtIn(column.Type) }

// spellColumns spells each column's type. Making one type may rename another
// that was spelled before it, and then they are all spelled once more.
func (s *sink) spellColumns(ctx context.Context, shape *event.Shape) (types []string, err error) {
	types = make([]string, len(shape.Columns))
	for range 2 {
		before := s.types.renames
		for i, column := range shape.Columns {
			if types[i], err = s.spell(ctx, column.Type, column.SQL); err != nil {
				return nil, err
			}
		}
		if s.types.renames == before {
			break
		}
	}
	return types, nil
}

// spell returns the replica's type for one that the source spells as sql, as
// format_type would print it. It creates or updates the type as needed.
func (s *sink) spell(ctx context.Context, t *event.Type, sql string) (spelled string, err error) {
	switch element, isArray := strings.CutSuffix(sql, "[]"); {
	case isArray && t.Kind == event.Array:
		spelled, err = s.spell(ctx, t.Elem, element)
		return spelled + "[]", err
	case builtIn(t) && slices.Contains(textual, t.Name):
		return "text", nil
	case builtIn(t):
		return sql, nil
	case t.Extension != "":
		if spelled, err = s.extensionType(ctx, t); err != nil {
			return "", err
		}
		return spelled + modifier(sql), s.provideForModifier(ctx, t, sql)
	case t.Kind == event.Base:
		return "text", nil // Its functions are the source's own.
	case t.Kind == event.Multirange:
		if spelled, err = s.spell(ctx, t.Elem, t.ElemSQL); err != nil {
			return "", err
		}
		return ask[string](ctx, s.session, "select to_json(format_type(rngmultitypid, null)) from pg_range where rngtypid = $1::regtype", spelled)
	}
	if known, ok := s.types.defined[t.OID]; ok && sameDefinition(known.source, t) && slices.Equal(known.source.Labels, t.Labels) {
		return known.sql, nil
	}
	if spelled, err = s.define(ctx, t); err != nil {
		return "", err
	}
	if s.types.defined == nil {
		s.types.defined = map[uint32]definedType{}
	}
	s.types.defined[t.OID] = definedType{t, spelled}
	return spelled, nil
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

func sameType(a, b *event.Column) bool { return a.SQL == b.SQL && sameDefinition(a.Type, b.Type) }

// sameDefinition compares types by what they are, not by their OIDs.
func sameDefinition(a, b *event.Type) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Schema == b.Schema && a.Name == b.Name && a.Kind == b.Kind && a.ElemSQL == b.ElemSQL &&
		sameDefinition(a.Elem, b.Elem) &&
		slices.Equal(labelNames(a.Labels), labelNames(b.Labels)) &&
		slices.EqualFunc(a.Fields, b.Fields, func(x, y event.Field) bool {
			return x.Name == y.Name && x.SQL == y.SQL && sameDefinition(x.Type, y.Type)
		})
}

// extensionType finds an extension's type wherever the replica has installed it.
func (s *sink) extensionType(ctx context.Context, t *event.Type) (string, error) {
	key := [2]string{t.Extension, t.Name}
	if spelled, ok := s.types.extensions[key]; ok {
		return spelled, nil
	}
	schema, err := s.extension(ctx, t.Extension, t.Schema)
	if err != nil {
		return "", err
	}
	spelled, err := ask[string](ctx, s.session, "select to_json(format_type(coalesce(to_regtype($1), to_regtype($2)), null))",
		pg.Ident(schema, t.Name), pg.Ident(t.Schema, t.Name))
	if err != nil {
		return "", err
	}
	if spelled == "" {
		return "", refuse("the replica's extension %s has no type %s; run ALTER EXTENSION %s UPDATE there", t.Extension, t.Name, pg.Ident(t.Extension))
	}
	if s.types.extensions == nil {
		s.types.extensions = map[[2]string]string{}
	}
	s.types.extensions[key] = spelled
	return spelled, nil
}

// extensionSchema returns "" if the extension is not installed.
func (s *session) extensionSchema(ctx context.Context, name string) (string, error) {
	return ask[string](ctx, s, "select to_json(nspname) from pg_extension e join pg_namespace n on n.oid = e.extnamespace where extname = $1", name)
}

// extension returns an extension's schema at the replica, after installing it
// in the source's if need be.
func (s *sink) extension(ctx context.Context, name, sourceSchema string) (string, error) {
	schema, err := s.extensionSchema(ctx, name)
	if err != nil || schema != "" {
		return schema, err
	}
	if _, err := s.occupant(ctx, sourceSchema, name); err != nil {
		return "", err
	}
	failure, err := s.try(ctx, "create extension "+pg.Ident(name)+" schema "+pg.Ident(sourceSchema)+" cascade", noPrivilege, "0A000", "58P01")
	if failure != nil {
		return "", refuse("%w; have a superuser run CREATE EXTENSION %s CASCADE at the replica", failure, pg.Ident(name))
	}
	return sourceSchema, err
}
