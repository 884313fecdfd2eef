package postgres

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
)

// reshape takes an existing table from its stored shape to the next.
func (s *sink) reshape(ctx context.Context, t *table, next *event.Shape) error {
	if was := t.State.DeletedAt; was != "" && s.opts.deletedAt == "" {
		return refuse("the copy of %s keeps deleted rows; add #soft-delete=%s again, or drop that table to have it copied afresh", next, pg.Ident(was))
	}
	// Types come first, as making one may rename another that a column has.
	types, err := s.spellColumns(ctx, next)
	if err != nil {
		return err
	}
	if err := s.describe(ctx, t); err != nil {
		return err
	}
	old := t.State.Shape
	if !t.live() {
		old, t.inherited = matchByName(old, next), true
	}
	if err := s.addDeletedAt(ctx, t); err != nil {
		return err
	}
	rekeyed := !sameKey(old, next)
	if rekeyed || t.State.Dropped {
		if err := s.empty(ctx, t); err != nil {
			return err
		}
		if err := s.describe(ctx, t); err != nil {
			return err
		}
	}
	if rekeyed {
		if err := s.dropKey(ctx, t, old); err != nil {
			return err
		}
		t.State.Loading = len(next.Key) > 0 && t.fresh && !t.State.Premade
	}
	if err := s.alter(ctx, t, dropAndRename(t.relation, old, next)...); err != nil {
		return err
	}
	if err := s.retype(ctx, t, old, next, types); err != nil {
		return err
	}
	return s.addColumns(ctx, t, old, next, types)
}

// matchByName renumbers the columns of a shape from another table's life, so
// that those with the same name are the same column.
func matchByName(old, next *event.Shape) *event.Shape {
	matched := *old
	matched.Columns = slices.Clone(old.Columns)
	byName := make(map[string]*event.Column, len(next.Columns))
	for i := range next.Columns {
		byName[next.Columns[i].Name] = &next.Columns[i]
	}
	for i := range matched.Columns {
		column := &matched.Columns[i]
		column.ID = -1 - i
		if twin := byName[column.Name]; twin != nil {
			column.ID, column.Epoch = twin.ID, twin.Epoch
			if !sameType(column, twin) {
				column.Epoch--
			}
		}
	}
	return &matched
}

func (s *sink) addDeletedAt(ctx context.Context, t *table) error {
	was, name := t.State.DeletedAt, s.opts.deletedAt
	t.State.DeletedAt = name
	if _, exists := t.relation.Columns[name]; exists && was == "" || was == name {
		return nil
	}
	if was == "" {
		return s.alter(ctx, t, "add "+pg.Ident(name)+" timestamptz")
	}
	return s.alter(ctx, t, "rename "+pg.Ident(was)+" to "+pg.Ident(name))
}

// dropAndRename renames by way of spare names, as columns may trade theirs.
func dropAndRename(actual *relation, old, next *event.Shape) []string {
	var drops, away, back []string
	taken := slices.Collect(maps.Keys(actual.Columns))
	for _, column := range next.Columns {
		taken = append(taken, column.Name)
	}
	nextInterim := interimNames(taken)
	for _, column := range slices.Backward(old.Columns) {
		if _, exists := actual.Columns[column.Name]; !exists {
			continue
		}
		position := next.Position(column.ID)
		if position < 0 {
			drops = append(drops, "drop "+pg.Ident(column.Name))
		} else if name := next.Columns[position].Name; name != column.Name {
			interim := nextInterim()
			away = append(away, "rename "+pg.Ident(column.Name)+" to "+interim)
			back = append(back, "rename "+interim+" to "+pg.Ident(name))
		}
	}
	return slices.Concat(drops, away, back)
}

// addColumns adds the columns that the table lacks. A default that is dropped
// at once fills the existing rows without rewriting them.
func (s *sink) addColumns(ctx context.Context, t *table, old, next *event.Shape, types []string) error {
	var actions []string
	for i := range next.Columns {
		column := &next.Columns[i]
		actual, exists := t.relation.Columns[column.Name]
		isNew := old.Position(column.ID) < 0
		// If someone dropped the column at the replica, writing rows says so.
		missing := !exists && (isNew || !t.live())
		addedFirst := exists && isNew && !actual.Generated && actual.Identity == ""
		if !missing && !addedFirst {
			continue
		}
		fill, err := s.fill(ctx, next, column, types[i])
		if err != nil {
			return err
		}
		name := pg.Ident(column.Name)
		if missing {
			actions = append(actions, "add "+name+" "+types[i]+" default "+fill, "alter "+name+" drop default")
		} else if err := s.adoptColumn(ctx, t, column.Name, fill); err != nil {
			return err
		}
	}
	return s.alter(ctx, t, actions...)
}

// fill returns SQL for the value of a new column in existing rows. It is NULL if
// the type has changed since and refuses that value, as no row can have it then.
func (s *sink) fill(ctx context.Context, shape *event.Shape, column *event.Column, spelled string) (string, error) {
	if column.Fill == nil {
		return "null", nil
	}
	if err := s.provideForValue(ctx, shape, column.Type, spatialNeed(column.Type), []byte(*column.Fill)); err != nil {
		return "", err
	}
	fill := pg.Literal(*column.Fill)
	failure, err := s.try(ctx, "select "+fill+"::"+spelled, badInput...)
	if failure != nil {
		return "null", nil
	}
	return fill, err
}

// adoptColumn fills a column that the user added before the source did.
func (s *sink) adoptColumn(ctx context.Context, t *table, column, fill string) error {
	name := pg.Ident(column)
	if !s.opts.adopt {
		occupied, err := ask[bool](ctx, s.session, fmt.Sprintf("select to_json(exists (select from %s where %s::text is not null and %[2]s::text is distinct from %s::%s::text))",
			t.relation.own(), name, fill, t.relation.Columns[column].Type))
		if err != nil {
			return err
		}
		if occupied {
			return refuse("the source has a new column %s, and the replica's %s has one of that name with values that pgwake did not put there; "+
				"rename or drop it, or add #adopt to the sink's URL to have them replaced", name, t.relation.ident())
		}
	}
	return s.withRules(ctx, t, func() error {
		s.queue(fmt.Sprintf("update %s set %s = %s", t.relation.own(), name, fill))
		return nil
	})
}
