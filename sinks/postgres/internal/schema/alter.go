package schema

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/sinks/postgres/internal/pipeline"
	"github.com/pgwake/pgwake/sinks/postgres/internal/relation"
)

// migrate takes an existing table from its stored shape to the next.
func (s *Tables) migrate(ctx context.Context, t *Table, next *event.Shape) {
	if t.DeletedAt != "" && s.deletedAt == "" {
		s.db.Refuse("the copy of %s keeps deleted rows; add #soft-delete=%s again, or drop that table to have it copied afresh", next, pg.Ident(t.DeletedAt))
	}
	// Types come first, as making one may rename another that a column has.
	m := migration{old: t.Shape, next: next, types: s.types.forColumns(ctx, next), userMade: t.UserMade}
	if !t.Live() {
		m.old = matchByName(t.Shape, next)
		t.Inherited = true
	}
	s.addDeletedAt(ctx, t)
	newKey := !m.old.SameKey(next)
	if newKey || t.Dropped {
		s.Truncate(ctx, t)
	}
	if newKey {
		s.dropKey(ctx, t)
		t.Loading = len(next.Key) > 0 && t.Empty && !t.UserMade
	}
	s.alter(ctx, t, m.dropsAndRenames(s.Relation(ctx, t))...)
	t.Shape = next
	loosen, conversions := m.conversions(s.Relation(ctx, t))
	s.alter(ctx, t, loosen...)
	if len(conversions) > 0 {
		s.convert(ctx, t, conversions)
	}
	s.addColumns(ctx, t, m)
}

func (s *Tables) addDeletedAt(ctx context.Context, t *Table) {
	switch _, exists := s.Relation(ctx, t).Columns[s.deletedAt]; {
	case t.DeletedAt == s.deletedAt:
	case t.DeletedAt != "":
		s.alter(ctx, t, "rename "+pg.Ident(t.DeletedAt)+" to "+pg.Ident(s.deletedAt))
	case !exists:
		s.alter(ctx, t, "add "+pg.Ident(s.deletedAt)+" timestamptz")
	}
	t.DeletedAt = s.deletedAt
}

// badInput are the SQLSTATEs and classes with which types refuse a text. Some,
// PostGIS's among them, report a syntax error or an internal one.
var badInput = []string{pipeline.DataException, pipeline.ProgramLimit, "42601", "XX000"}

// convert changes the columns' types in one rewrite.
func (s *Tables) convert(ctx context.Context, t *Table, conversions []conversion) {
	// An index's expression or operator class may not survive. The next flush copies it again.
	rel := s.Relation(ctx, t)
	dropStaleIndexes(s.db, rel, atReplica[Index](ctx, s, indexesSQL, t)[rel.Ident()], nil)
	s.beforeRewrite(ctx, t)
	var actions []string
	for _, c := range conversions {
		actions = append(actions, c.action())
	}
	alter := func() { s.alter(ctx, t, strings.Join(actions, ", ")) }
	if s.db.Attempt(ctx, alter, append(badInput, pipeline.ConstraintViolation)...) != nil {
		s.convertOrNull(ctx, t, conversions)
	}
	s.types.dropRetired(ctx)
}

// convertOrNull converts value by value, and leaves NULL for one that the new type
// refuses. The source cannot hold that value any more, so an update or a delete
// of its row follows. The other values must stay, as their rows may get none.
func (s *Tables) convertOrNull(ctx context.Context, t *Table, conversions []conversion) {
	inKey := slices.ContainsFunc(conversions, func(c conversion) bool { return c.inKey })
	if inKey {
		s.dropKey(ctx, t) // Define builds it again.
	}
	var actions, functions []string
	for i, c := range conversions {
		function := fmt.Sprintf("pgwake.convert_%d_%d", t.OID, i)
		body := "begin return $1::" + c.to + "; exception when data_exception or syntax_error or program_limit_exceeded or internal_error then return null; end"
		s.db.Queue(fmt.Sprintf("create function %s(text) returns %s strict language plpgsql as %s", function, c.to, pg.Literal(body)))
		actions = append(actions, fmt.Sprintf("alter %s drop not null, alter %[1]s type %s using %s(%[1]s::text)", c.name, c.to, function))
		functions = append(functions, function)
	}
	s.alter(ctx, t, strings.Join(actions, ", "))
	s.db.Queue("drop function " + strings.Join(functions, ", "))
	if !inKey {
		return
	}
	// No event could name a row that has lost its key. BuildKey archives the marked ones.
	keyless := fmt.Sprintf("pg_catalog.num_nulls(%s) operator(pg_catalog.>) 0", relation.ColumnList(t.Shape, t.Shape.Key))
	if t.DeletedAt != "" {
		keyless += " and " + pg.Ident(t.DeletedAt) + " is null"
	}
	s.write(ctx, t, "delete from "+s.Relation(ctx, t).Only()+" where "+keyless)
}

// addColumns adds the columns that the table lacks. A default that is dropped
// at once fills the existing rows without rewriting them.
func (s *Tables) addColumns(ctx context.Context, t *Table, m migration) {
	existing := s.Relation(ctx, t).Columns
	var actions []string
	for i, column := range m.next.Columns {
		actual, exists := existing[column.Name]
		isNew := m.old.Position(column.ID) < 0
		name := pg.Ident(column.Name)
		switch {
		case !exists && (isNew || !t.Live()): // Otherwise the user dropped it, and the next write says so.
			actions = append(actions, "add "+name+" "+m.types[i]+" default "+s.fill(ctx, t, column, m.types[i]), "alter "+name+" drop default")
		case exists && isNew && !actual.Generated && actual.Identity == "":
			s.adoptColumn(ctx, t, column.Name, s.fill(ctx, t, column, m.types[i]))
		}
	}
	s.alter(ctx, t, actions...)
}

// fill returns SQL for the value of a new column in existing rows. It is NULL if
// the type has changed since and refuses that value, as no row can have it then.
func (s *Tables) fill(ctx context.Context, t *Table, column event.Column, sqlType string) string {
	if column.Fill == nil {
		return "null"
	}
	s.srids.copyForValue(ctx, t.Shape, column.Type, sridNeedOf(column.Type), []byte(*column.Fill))
	fill := pg.Literal(*column.Fill)
	if s.db.Try(ctx, "select "+fill+"::"+sqlType, badInput...) != nil {
		return "null"
	}
	return fill
}

// adoptColumn fills a column that the user added before the source did.
func (s *Tables) adoptColumn(ctx context.Context, t *Table, column, fill string) {
	rel, name := s.Relation(ctx, t), pg.Ident(column)
	hasValues := fmt.Sprintf("select to_json(exists (select from %s where %s::text is not null and %[2]s::text is distinct from %s::%s::text))",
		rel.Only(), name, fill, rel.Columns[column].Type)
	if !s.mayAdopt && pipeline.Ask[bool](ctx, s.db, hasValues) {
		s.db.Refuse("the source has a new column %s, and the replica's %s has one of that name with values that pgwake did not put there; "+
			"rename or drop it, or add #adopt to the sink's URL to have them replaced", name, rel.Ident())
	}
	s.beforeRewrite(ctx, t)
	s.write(ctx, t, fmt.Sprintf("update %s set %s = %s", rel.Only(), name, fill))
}
