package schema

import (
	"context"

	"go.uber.org/zap"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/sinks/postgres/internal/metadata"
	"github.com/pgwake/pgwake/sinks/postgres/internal/pipeline"
)

// place returns the table that is to hold a shape's rows, under the shape's name: the
// stream's own, or else one that it may reuse. It returns nil once the name is free
// for a new table.
func (s *Tables) place(ctx context.Context, shape *event.Shape) *Table {
	schema := s.names.schemaFor(shape.Schema)
	name := pg.Ident(schema, shape.Name)
	found := s.names.vacate(ctx, schema, shape.Name)
	own, listed := s.byID[shape.Table], s.byOID[found.Relation]
	switch {
	case found.free():
	case found.Relation == 0:
		s.types.giveUpName(ctx, found.Type, name)
	case listed != nil && listed == own:
		return own
	case listed != nil && own == nil && !listed.Live() && listed.Shape.Name == shape.Name:
		return listed // It was dropped, or is an earlier stream's.
	case listed != nil:
		s.displace(ctx, listed, shape)
	case found.MadeBy != "":
		s.db.Refuse("the replica's %s was made by the stream named %q; send this one to another schema with #schema=NAME", name, found.MadeBy)
	case found.ListedBy != nil:
		s.db.Refuse("the replica's %s belongs to the stream named %q; check the sink's URL, or send this one to another schema with #schema=NAME", name, *found.ListedBy)
	case own != nil:
		s.db.Refuse("the copy of %s must move to %s, which pgwake did not make; rename that at the replica", own.Shape, name)
	default:
		return s.adopt(ctx, found, shape)
	}
	if own != nil {
		s.move(ctx, own, schema, shape.Name)
	}
	return own
}

// adopt takes over a table that the user made.
func (s *Tables) adopt(ctx context.Context, found holder, shape *event.Shape) *Table {
	schema := s.names.schemaFor(shape.Schema)
	name := pg.Ident(schema, shape.Name)
	if (schema == shape.Schema || found.Relation == shape.OID) && s.source.isReplica(ctx) {
		s.db.Refuse("the sink's %s is the source table itself; point the sink at another database, or at another schema with #schema=NAME", name)
	}
	if found.Kind != "r" && found.Kind != "p" {
		s.db.Refuse("the replica's %s is not a table; rename it, or use another schema with #schema=NAME", name)
	}
	t := newTable(found.Relation, metadata.TableState{UserMade: true, Shape: shape})
	t.Empty = pipeline.Ask[bool](ctx, s.db, "select to_json(not exists (select from "+name+"))")
	if !t.Empty && !s.mayAdopt {
		s.db.Refuse("the replica's %s has rows that pgwake did not put there; empty it, or add #adopt to the sink's URL to have them replaced", name)
	}
	s.Write(ctx, t, func() {}) // Refuse now if its triggers cannot be silenced.
	return t
}

// displace frees t's name for another shape. If t is live, its own rename follows.
func (s *Tables) displace(ctx context.Context, t *Table, shape *event.Shape) {
	schema := s.names.schemaFor(shape.Schema)
	if t.Live() && t.Shape.Name == shape.Name && t.Shape.Schema != shape.Schema && s.names.schemaFor(t.Shape.Schema) == schema {
		s.db.Refuse("%s and %s would both be %s at the replica; map their schemas apart with #schema=FROM:TO, or leave one out with Selection.ExcludeTables",
			t.Shape, shape, pg.Ident(schema, shape.Name))
	}
	spare := s.names.spare(ctx, shape.Name)
	s.alter(ctx, t, "rename to "+pg.Ident(spare))
	if !t.Live() && s.db.Err() == nil {
		s.log.Info("the kept copy of a dropped table makes way", zap.Stringer("table", t.Shape), zap.String("to", spare))
	}
}

// move gives a table a name that is free.
func (s *Tables) move(ctx context.Context, t *Table, schema, name string) {
	if was := s.Relation(ctx, t); was.Schema != schema {
		// Its array type and indexes move with it, and all their names must be free there.
		s.alter(ctx, t, "rename to "+pg.Ident(s.names.spare(ctx, was.Name)))
		clashes := pipeline.Ask[[]string](ctx, s.db, `select json_agg(c.relname) from pg_class c
			where c.oid in (select indexrelid from pg_index where indrelid = $1::oid)
			and to_regclass(format('%I.%I', $2::text, c.relname)) is not null`, t.OID, schema)
		for _, index := range clashes {
			s.names.moveAside(ctx, "table", was.Schema, index)
		}
		s.alter(ctx, t, "set schema "+pg.Ident(schema))
	}
	if s.Relation(ctx, t).Name != name {
		s.alter(ctx, t, "rename to "+pg.Ident(name))
	}
}
