package schema

import (
	"context"
	_ "embed"
	"fmt"
	"slices"

	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/sinks/postgres/internal/pipeline"
)

var (
	//go:embed sql/lookup.sql
	lookupSQL string
	//go:embed sql/spare_name.sql
	spareNameSQL string
)

// names finds and frees names at the replica.
type names struct {
	db *pipeline.Conn
	// copyKey is the sink's in the metadata.
	copyKey   string
	schemaFor func(source string) string
	// renames counts the renames of types and indexes. A cached name is valid only
	// while this stays the same.
	renames int
}

// holder is what has a name.
type holder struct {
	SchemaExists bool
	// Relation and Type are OIDs, and Kind is the relation's relkind.
	Relation, Type uint32
	Kind           string
	// ListedBy is the key of the copy that lists Relation, if one does.
	ListedBy *string
	// MadeBy is the key of the copy for whose table or range this is an index,
	// a sequence or a multirange.
	MadeBy string
}

func (h holder) free() bool { return h.Relation == 0 && h.Type == 0 }

// lookup also creates the schema if need be.
func (n *names) lookup(ctx context.Context, schema, name string) holder {
	found := pipeline.Ask[holder](ctx, n.db, lookupSQL, schema, name)
	if !found.SchemaExists {
		n.db.Queue("create schema if not exists " + pg.Ident(schema))
	}
	return found
}

// vacate is lookup for a table or type, to which the sink's own indexes, sequences
// and multiranges give up their names.
func (n *names) vacate(ctx context.Context, schema, name string) holder {
	found := n.lookup(ctx, schema, name)
	if found.MadeBy == "" || found.MadeBy != n.copyKey {
		return found
	}
	kind := "table" // ALTER TABLE renames indexes and sequences too.
	if found.Relation == 0 {
		kind = "type"
	}
	n.moveAside(ctx, kind, schema, name)
	return n.vacate(ctx, schema, name) // An index and a type may share a name.
}

// moveAside gives a table or a type a spare name, and returns that.
func (n *names) moveAside(ctx context.Context, kind, schema, name string) string {
	spare := n.spare(ctx, name)
	n.db.Queue(fmt.Sprintf("alter %s %s rename to %s", kind, pg.Ident(schema, name), pg.Ident(spare)))
	n.renames++
	return spare
}

// spare returns a name such as like_pgwake_1 that is free in every schema.
func (n *names) spare(ctx context.Context, like string) string {
	return pipeline.Ask[string](ctx, n.db, spareNameSQL, like)
}

// freeOrSpare returns name if it is free, and else a spare one.
func (n *names) freeOrSpare(ctx context.Context, schema, name string) string {
	if n.lookup(ctx, schema, name).free() {
		return name
	}
	return n.spare(ctx, name)
}

// extension returns an extension's schema at the replica, after installing it
// in the source's if need be.
func (n *names) extension(ctx context.Context, name, sourceSchema string) string {
	if schema := extensionSchema(ctx, n.db, name); schema != "" {
		return schema
	}
	n.lookup(ctx, sourceSchema, name) // It creates the schema.
	const undefinedFile = "58P01"
	create := "create extension " + pg.Ident(name) + " schema " + pg.Ident(sourceSchema) + " cascade"
	if err := n.db.Try(ctx, create, pg.InsufficientPrivilege, pipeline.FeatureNotSupported, undefinedFile); err != nil {
		n.db.Refuse("%w; have a superuser run CREATE EXTENSION %s CASCADE at the replica", err, pg.Ident(name))
	}
	return sourceSchema
}

// extensionSchema returns "" if the extension is not installed.
func extensionSchema(ctx context.Context, db *pipeline.Conn, name string) string {
	return pipeline.Ask[string](ctx, db, "select to_json(nspname) from pg_extension e join pg_namespace n on n.oid = e.extnamespace where extname = $1", name)
}

// interimNames returns a source of names for columns or labels, none of them in taken.
func interimNames(taken []string) func() string {
	n := 0
	return func() string {
		for {
			n++
			if name := fmt.Sprint("pgwake_", n); !slices.Contains(taken, name) {
				return name
			}
		}
	}
}

type rename struct{ from, to string }

// viaInterim splits each rename in two, so that columns or labels can swap names.
func viaInterim(renames []rename, taken []string) []rename {
	interim := interimNames(taken)
	var away, back []rename
	for _, r := range renames {
		if r.from != r.to {
			between := interim()
			away = append(away, rename{r.from, between})
			back = append(back, rename{between, r.to})
		}
	}
	return append(away, back...)
}
