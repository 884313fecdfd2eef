package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/pgwake/pgwake/internal/pg"
)

// occupant is what has a name at the replica.
type occupant struct {
	// Schema says that the schema exists.
	Schema   bool   `json:"schema"`
	Relation uint32 `json:"relation"`
	Kind     string `json:"kind"`
	// Stream is the key of the ledger that lists Relation, if one does.
	Stream *string `json:"stream"`
	Type   uint32  `json:"type"`
	// Maker is the key of the ledger for whose table or range this is an index,
	// a sequence or a multirange. The source's tables and types may want its name.
	Maker string `json:"maker"`
}

func (o occupant) free() bool { return o.Relation == 0 && o.Type == 0 }

var occupantSQL = script("occupant")

// occupant looks a name up, and creates its schema if need be.
func (s *sink) occupant(ctx context.Context, schema, name string) (occupant, error) {
	found, err := ask[occupant](ctx, s.session, occupantSQL, schema, name)
	if err == nil && !found.Schema {
		s.queue("create schema if not exists " + pg.Ident(schema))
	}
	return found, err
}

// vacate is occupant, after renaming any index, sequence or multirange of the sink's own.
func (s *sink) vacate(ctx context.Context, schema, name string) (occupant, error) {
	found, err := s.occupant(ctx, schema, name)
	if err != nil || found.Maker != s.book.Key {
		return found, err
	}
	spare, err := s.spareName(ctx, name)
	if err != nil {
		return found, err
	}
	kind := "table" // It renames indexes and sequences too.
	if found.Relation == 0 {
		kind = "type"
	}
	s.queue(fmt.Sprintf("alter %s %s rename to %s", kind, pg.Ident(schema, name), pg.Ident(spare)))
	s.renamed()
	return s.vacate(ctx, schema, name) // An index and a type may share a name.
}

// renamed drops all that is remembered by name.
func (s *sink) renamed() {
	s.types.defined = nil
	s.types.renames++
	for _, t := range s.byOID {
		t.altered()
	}
}

func (s *sink) spareName(ctx context.Context, like string) (string, error) {
	return ask[string](ctx, s.session, script("spare_name"), like)
}

// interimNames returns a source of names for columns or labels, none of them in taken.
func interimNames(taken []string) func() string {
	n := 0
	return func() string {
		for {
			n++
			name := fmt.Sprint("pgwake_", n)
			if !slices.Contains(taken, name) {
				return name
			}
		}
	}
}

func (s *session) tableOID(ctx context.Context, name string) (uint32, error) {
	return ask[uint32](ctx, s, "select to_json($1::regclass::oid::bigint)", name)
}
