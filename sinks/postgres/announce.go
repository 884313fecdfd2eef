package postgres

import (
	"context"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
)

// announce makes the replica's table fit a shape, and returns it.
func (s *sink) announce(ctx context.Context, shape *event.Shape) (*table, error) {
	known := s.tables[shape.Table]
	// A new table disturbs no waiting rows, unless it moves or changes something.
	if known != nil || slices.ContainsFunc(shape.Columns, ownType) {
		if err := s.applyTouched(ctx, false); err != nil {
			return nil, err
		}
	}
	s.about, s.unsettled = shape.String(), true
	s.announced++
	s.types.from(shape.Source)
	if slices.ContainsFunc(shape.Columns, func(c event.Column) bool { return c.Name == s.opts.deletedAt }) {
		return nil, refuse("%s has a column %s of its own; name another with #soft-delete=COLUMN", shape, pg.Ident(s.opts.deletedAt))
	}
	t, err := s.place(ctx, known, shape)
	switch {
	case err != nil:
	case t == nil:
		t, err = s.create(ctx, shape)
	default:
		err = s.reshape(ctx, t, shape)
	}
	if err != nil {
		return nil, err
	}
	if t.ID != nil {
		delete(s.tables, *t.ID)
	}
	t.ID, t.statements = &shape.Table, nil
	t.State.Shape, t.State.Dropped = shape, false
	t.spatial = spatialNeeds(shape)
	t.State.Schema, t.State.DeletedAt = s.opts.schemaFor(shape.Schema), s.opts.deletedAt
	s.tables[shape.Table], s.byOID[t.OID] = t, t
	if err := s.save(t); err != nil || t.State.Loading || t.relation == nil {
		return t, err
	}
	return t, s.buildKey(ctx, t)
}

// place settles which table has the shape's name: the known one, else one that
// may be taken over. It returns nil if the name is free for a new table.
func (s *sink) place(ctx context.Context, known *table, shape *event.Shape) (*table, error) {
	schema := s.opts.schemaFor(shape.Schema)
	name := pg.Ident(schema, shape.Name)
	found, err := s.vacate(ctx, schema, shape.Name)
	if err != nil {
		return nil, err
	}
	switch other := s.byOID[found.Relation]; {
	case found.Relation == 0 && found.Type != 0:
		err = s.moveTypeFromName(ctx, found.Type, name)
	case found.Relation == 0:
	case other != nil && (other == known || known == nil && !other.live() && other.State.Shape.Name == shape.Name):
		return other, nil
	case other != nil:
		held := other.State.Shape
		if other.live() && held.Schema != shape.Schema && held.Name == shape.Name && s.opts.schemaFor(held.Schema) == schema {
			return nil, refuse("%s and %s would both be %s at the replica; map their schemas apart with #schema=FROM:TO, or leave one out with Selection.ExcludeTables",
				held, shape, name)
		}
		err = s.moveAside(ctx, other)
	case found.Maker != "":
		return nil, refuse("the replica's %s was made by the stream named %q; send this one to another schema with #schema=NAME", name, found.Maker)
	case found.Stream != nil:
		return nil, refuse("the replica's %s belongs to the stream named %q; check the sink's URL, or send this one to another schema with #schema=NAME", name, *found.Stream)
	case known != nil:
		return nil, refuse("the copy of %s must move to %s, which pgwake did not make; rename that at the replica", known.State.Shape, name)
	default:
		return s.adopt(ctx, found, shape)
	}
	if err != nil || known == nil {
		return nil, err
	}
	return known, s.move(ctx, known, schema, shape.Name)
}

// adopt takes over a table that the user made.
func (s *sink) adopt(ctx context.Context, found occupant, shape *event.Shape) (*table, error) {
	schema := s.opts.schemaFor(shape.Schema)
	name := pg.Ident(schema, shape.Name)
	if schema == shape.Schema || found.Relation == shape.OID {
		same, err := s.isSource(ctx)
		if err != nil {
			return nil, err
		}
		if same {
			return nil, refuse("the sink's %s is the source table itself; point the sink at another database, or at another schema with #schema=NAME", name)
		}
	}
	if found.Kind != "r" && found.Kind != "p" {
		return nil, refuse("the replica's %s is not a table; rename it, or use another schema with #schema=NAME", name)
	}
	occupied, err := ask[bool](ctx, s.session, "select to_json(exists (select from "+name+"))")
	if err != nil {
		return nil, err
	}
	if occupied && !s.opts.adopt {
		return nil, refuse("the replica's %s has rows that pgwake did not put there; empty it, or add #adopt to the sink's URL to have them replaced", name)
	}
	t := &table{OID: found.Relation, fresh: !occupied, State: tableState{Premade: true, Shape: shape}}
	if err := s.describe(ctx, t); err != nil {
		return nil, err
	}
	// With no work to do, this only refuses triggers that could not be silenced.
	return t, s.withRules(ctx, t, func() error { return nil })
}

// create makes the table before its columns' types, which might take its name.
func (s *sink) create(ctx context.Context, shape *event.Shape) (*table, error) {
	name := pg.Ident(s.opts.schemaFor(shape.Schema), shape.Name)
	s.queue("create table " + name + " ()")
	types, err := s.spellColumns(ctx, shape)
	if err != nil {
		return nil, err
	}
	var columns []string
	for i, column := range shape.Columns {
		columns = append(columns, "add "+pg.Ident(column.Name)+" "+types[i])
	}
	if s.opts.deletedAt != "" {
		columns = append(columns, "add "+pg.Ident(s.opts.deletedAt)+" timestamptz")
	}
	if len(columns) > 0 {
		s.queue("alter table " + name + " " + strings.Join(columns, ", "))
	}
	oid, err := s.tableOID(ctx, name)
	return &table{OID: oid, fresh: true, State: tableState{Loading: len(shape.Key) > 0}}, err
}

// moveAside frees a table's name. If the table is live, its own new name follows.
func (s *sink) moveAside(ctx context.Context, t *table) error {
	err := s.takeSpareName(ctx, t)
	if err == nil && !t.live() {
		s.env.Log.Info("the kept copy of a dropped table makes way", zap.Stringer("table", t.State.Shape), zap.String("to", t.relation.Name))
	}
	return err
}

func (s *sink) takeSpareName(ctx context.Context, t *table) error {
	if err := s.describe(ctx, t); err != nil {
		return err
	}
	name, err := s.spareName(ctx, t.relation.Name)
	if err != nil {
		return err
	}
	return s.rename(ctx, t, name)
}

func (s *sink) rename(ctx context.Context, t *table, name string) error {
	return s.alter(ctx, t, "rename to "+pg.Ident(name))
}

// move gives a table a name that is free.
func (s *sink) move(ctx context.Context, t *table, schema, name string) error {
	if err := s.describe(ctx, t); err != nil {
		return err
	}
	if t.relation.Schema != schema {
		// Its array type and indexes move with it, and all their names must be free there.
		if err := s.takeSpareName(ctx, t); err != nil {
			return err
		}
		clashes, err := ask[[]string](ctx, s.session, `select json_agg(c.relname) from pg_class c
			where c.oid in (select indexrelid from pg_index where indrelid = $1::oid)
			and to_regclass(format('%I.%I', $2::text, c.relname)) is not null`, number(t.OID), schema)
		if err != nil {
			return err
		}
		for _, clash := range clashes {
			spare, err := s.spareName(ctx, clash)
			if err != nil {
				return err
			}
			s.queue("alter table " + pg.Ident(t.relation.Schema, clash) + " rename to " + pg.Ident(spare))
		}
		t.altered()
		if err := s.describe(ctx, t); err != nil {
			return err
		}
		if err := s.alter(ctx, t, "set schema "+pg.Ident(schema)); err != nil {
			return err
		}
	}
	if t.relation.Name == name {
		return nil
	}
	return s.rename(ctx, t, name)
}
