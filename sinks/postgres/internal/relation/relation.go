// Package relation describes a table as the replica's catalog has it, which may
// differ from its shape: the user may have made it, or added to it.
package relation

import (
	"context"
	_ "embed"
	"slices"
	"strings"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/sinks/postgres/internal/pipeline"
)

// Relation is a table at the replica. It never changes: DDL is followed by a new one.
type Relation struct {
	OID          uint32
	Schema, Name string
	Partitioned  bool
	Columns      map[string]Column
	Uniques      []Unique
	// Referenced says that a foreign key points at the table.
	Referenced bool
	// HasTriggers is pg_class's relhastriggers. NeedsReplicaRole says that one of them,
	// or a foreign key, acts otherwise under session_replication_role = replica.
	HasTriggers, NeedsReplicaRole bool
}

// Column is a column of a Relation.
type Column struct {
	Type string
	// Bare is Type without its modifier. A cast to varchar(5) would cut a value
	// short, where assigning a varchar complains.
	Bare string
	// Underlying is the base of a domain.
	Underlying      string
	Enum, Generated bool
	// Identity is "a" for GENERATED ALWAYS and "d" for BY DEFAULT.
	Identity string
}

// Unique is a unique index or an exclusion constraint.
type Unique struct {
	Name                           string
	Constraint, Primary, Immediate bool
	// Columns gives the schema of each column's equality operator. It is empty
	// unless the index could serve as a key.
	Columns map[string]string
}

//go:embed describe.sql
var describeSQL string

// Describe returns those of the tables that exist.
func Describe(ctx context.Context, db *pipeline.Conn, oids []uint32) map[uint32]*Relation {
	return pipeline.Ask[map[uint32]*Relation](ctx, db, describeSQL, oids)
}

// Ident returns the quoted name.
func (r *Relation) Ident() string { return pg.Ident(r.Schema, r.Name) }

// Only names the table's rows without those of inheritance children.
func (r *Relation) Only() string {
	if r.Partitioned {
		return r.Ident()
	}
	return "only " + r.Ident()
}

// Key returns the index on exactly the shape's key, or nil.
func (r *Relation) Key(shape *event.Shape) *Unique {
	for i, index := range r.Uniques {
		lacks := func(position int) bool { return index.Columns[shape.Columns[position].Name] == "" }
		if len(shape.Key) > 0 && len(index.Columns) == len(shape.Key) && !slices.ContainsFunc(shape.Key, lacks) {
			return &r.Uniques[i]
		}
	}
	return nil
}

// ColumnList spells the shape's columns at these positions.
func ColumnList(shape *event.Shape, positions []int) string {
	names := make([]string, len(positions))
	for i, position := range positions {
		names[i] = pg.Ident(shape.Columns[position].Name)
	}
	return strings.Join(names, ", ")
}

// BuiltIn reports whether every database has the type.
func BuiltIn(t *event.Type) bool {
	return t.Schema == "pg_catalog" && t.Extension == "" || t.Schema == "information_schema"
}
