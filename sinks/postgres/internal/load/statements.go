package load

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/sinks/postgres/internal/encode"
	"github.com/pgwake/pgwake/sinks/postgres/internal/pipeline"
	"github.com/pgwake/pgwake/sinks/postgres/internal/relation"
)

// statement is SQL that takes a set of rows, as one array for each of the shape's
// positions listed. With no positions, it takes the number of rows.
type statement struct {
	sql       string
	positions []int
}

// statements write to one table. In them t is the table and v the rows given, whose
// columns are c0, c1 and so on, by position in the shape. They name operators and
// functions in full, as they may run under the user's search_path.
type statements struct {
	Target
	// columns and elements are by position: the replica's, and the types to send them in.
	columns  []relation.Column
	elements []encode.Element
	// all, insertable and settable are positions: of every column, of those that
	// an INSERT may name, and of those that an UPDATE may.
	all, insertable, settable []int
	// suspects are the columns to name if a value is refused.
	suspects []string
	// sameKey is the condition that t and v have the same key.
	sameKey string
	// immediateKey says that a duplicate key fails at once.
	immediateKey bool

	copy, insert statement
	// update and upsert both leave the rows in the table. update is the faster
	// if their keys are there already.
	update, upsert statement
	// remove deletes, or marks.
	remove statement
}

func newStatements(target Target) (*statements, error) {
	s := &statements{Target: target}
	for position, wanted := range s.Shape.Columns {
		column, exists := s.Relation.Columns[wanted.Name]
		if !exists {
			return nil, pipeline.Refusal("the replica's %s has lost its column %s; drop that table to have it copied again", s.Relation.Ident(), s.name(position))
		}
		s.columns = append(s.columns, column)
		s.elements = append(s.elements, encode.ElementFor(column))
		s.all = append(s.all, position)
		if !column.Generated {
			s.insertable = append(s.insertable, position)
			if column.Identity != "a" {
				s.settable = append(s.settable, position)
			}
		}
	}
	s.suspects = s.findSuspects()
	s.insert = statement{s.insertFrom(s.given(s.all)), s.all}
	s.copy = statement{fmt.Sprintf("copy %s (%s) from stdin", s.Relation.Ident(), relation.ColumnList(s.Shape, s.insertable)), s.insertable}
	switch key := s.Relation.Key(s.Shape); {
	case len(s.Shape.Key) == 0:
		s.remove = statement{s.removeKeyless(), s.all}
	case key != nil:
		s.buildKeyed(key)
	case !s.Append:
		return nil, fmt.Errorf("the replica's %s has no index on its key", s.Relation.Ident())
	}
	return s, nil
}

// findSuspects returns the columns that the replica types otherwise than the source,
// or if there are none, those whose types may be defined otherwise.
func (s *statements) findSuspects() (names []string) {
	differs := func(position int) bool { return s.columns[position].Type != s.Shape.Columns[position].SQL }
	anyDiffers := slices.ContainsFunc(s.insertable, differs)
	for _, position := range s.insertable {
		if differs(position) || !anyDiffers && !relation.BuiltIn(s.Shape.Columns[position].Type) {
			names = append(names, s.name(position))
		}
	}
	return names
}

func (s *statements) name(position int) string { return pg.Ident(s.Shape.Columns[position].Name) }

func alias(position int) string { return fmt.Sprint("c", position) }

func value(position int) string { return "v." + alias(position) }

func each(positions []int, spell func(position int) string) []string {
	items := make([]string, len(positions))
	for i, position := range positions {
		items[i] = spell(position)
	}
	return items
}

func list(positions []int, spell func(position int) string) string {
	return strings.Join(each(positions, spell), ", ")
}

// given is the FROM item v. Several unnest calls in a select list advance in
// step, and unlike those in FROM are not first copied to a tuplestore.
func (s *statements) given(positions []int) string {
	if len(positions) == 0 {
		return "pg_catalog.generate_series(1, $1::int) v"
	}
	columns := make([]string, len(positions))
	for i, position := range positions {
		columns[i] = fmt.Sprintf("pg_catalog.unnest($%d)::%s %s", i+1, s.columns[position].Bare, alias(position))
	}
	return "(select " + strings.Join(columns, ", ") + ") v"
}

func (s *statements) insertFrom(from string) string {
	if len(s.insertable) == 0 {
		return fmt.Sprintf("insert into %s as t select from %s", s.Relation.Ident(), from)
	}
	return fmt.Sprintf("insert into %s as t (%s) overriding system value select %s from %s",
		s.Relation.Ident(), relation.ColumnList(s.Shape, s.insertable), list(s.insertable, value), from)
}

func (s *statements) insertMissing(from string) string {
	return fmt.Sprintf("%s where not exists (select from %s t where %s)", s.insertFrom(from), s.Relation.Only(), s.sameKey)
}

// assignments sets the key too: an equal key may be spelled anew, as 1.0 and 1.00.
func (s *statements) assignments(source func(position int) string) string {
	items := each(s.settable, func(position int) string { return s.name(position) + " = " + source(position) })
	if s.DeletedAt != "" {
		items = append(items, pg.Ident(s.DeletedAt)+" = null")
	}
	return strings.Join(items, ", ")
}

// canUpdate reports whether there is any column to assign.
func (s *statements) canUpdate() bool { return len(s.settable) > 0 || s.DeletedAt != "" }

func (s *statements) updateFrom(from string) string {
	return fmt.Sprintf("update %s t set %s from %s where %s", s.Relation.Only(), s.assignments(value), from, s.sameKey)
}

// removeUsing deletes or marks the rows of t that meet a condition with from.
func (s *statements) removeUsing(from, condition string) string {
	if s.DeletedAt == "" {
		return s.deleteUsing(from, condition)
	}
	return fmt.Sprintf("update %s t set %[2]s = pg_catalog.now() from %s where %s and t.%[2]s is null",
		s.Relation.Only(), pg.Ident(s.DeletedAt), from, condition)
}

func (s *statements) deleteUsing(from, condition string) string {
	return fmt.Sprintf("delete from %s t using %s where %s", s.Relation.Only(), from, condition)
}

func (s *statements) buildKeyed(index *relation.Unique) {
	key := s.Shape.Key
	s.immediateKey = index.Immediate
	s.sameKey = strings.Join(each(key, func(position int) string {
		// A domain over an enum has no operators of its own, nor finds the enum's.
		cast := s.columns[position].Underlying
		if cast != "" {
			cast = "::" + cast
		}
		return fmt.Sprintf("t.%s%s operator(%s.=) %s%[2]s", s.name(position), cast, index.Columns[s.Shape.Columns[position].Name], value(position))
	}), " and ")

	s.remove = statement{s.removeUsing(s.given(key), s.sameKey), key}
	if len(key) == 1 && s.DeletedAt == "" && !s.Relation.Partitioned && s.hasPlainEquality(key[0]) {
		// One scan of the index for all keys is cheaper than a join.
		s.remove.sql = fmt.Sprintf("delete from %s t where t.%s operator(pg_catalog.=) any($1::%s[])", s.Relation.Only(), s.name(key[0]), s.columns[key[0]].Bare)
	}

	rows := s.given(s.all)
	if s.DeletedAt != "" {
		// Rows that came and went may be several spellings of one key.
		rows = fmt.Sprintf("(select distinct on (%s) * from %s) v", list(key, value), rows)
	}
	s.update = statement{s.insertMissing(rows), s.all}
	onConflict := "nothing"
	if s.canUpdate() {
		// The search for missing rows runs only if the count shows that there are some.
		s.update.sql = fmt.Sprintf("with updated as (%s returning 1) %s and (select pg_catalog.count(*) from updated) operator(pg_catalog.<>) pg_catalog.cardinality($1)",
			s.updateFrom(s.given(s.all)), s.update.sql)
		onConflict = "update set " + s.assignments(func(position int) string { return "excluded." + s.name(position) })
	}
	s.upsert = s.update
	if index.Immediate { // ON CONFLICT takes no deferrable key.
		s.upsert.sql = fmt.Sprintf("%s on conflict (%s) do %s", s.insertFrom(rows), relation.ColumnList(s.Shape, key), onConflict)
	}
}

// plainTypes have an equality that is cheap and agrees with their text.
var plainTypes = []string{"bigint", "integer", "uuid", "timestamp with time zone", "timestamp without time zone", "date", "text", "character varying"}

func (s *statements) hasPlainEquality(position int) bool {
	return slices.Contains(plainTypes, s.columns[position].Bare)
}

// removeKeyless removes one row for each row given, from a table without a key,
// in one scan. Rows are compared as text, as not every type has an equality.
func (s *statements) removeKeyless() string {
	wanted := list(s.all, func(position int) string { return value(position) + "::" + s.columns[position].Type })
	present := list(s.all, func(position int) string { return "t." + s.name(position) })
	conditions := []string{"true"}
	if s.DeletedAt != "" {
		conditions = append(conditions, "t."+pg.Ident(s.DeletedAt)+" is null")
	}
	// A few plain comparisons spare most rows the cast to text.
	for _, position := range s.all {
		if s.hasPlainEquality(position) && len(conditions) < 4 {
			conditions = append(conditions, fmt.Sprintf("(t.%[1]s is null or t.%[1]s in (select %s from v))", s.name(position), value(position)))
		}
	}
	matches := fmt.Sprintf(`(
		with v as materialized (select * from %s),
		wanted as (select row(%s)::text collate "C" image, pg_catalog.count(*) copies from v group by 1),
		present as materialized (select t.tableoid leaf, t.ctid place, row(%s)::text collate "C" image from %s t where %s)
		select leaf, place, copies, pg_catalog.row_number() over (partition by image) rank from present join wanted using (image)) m`,
		s.given(s.all), wanted, present, s.Relation.Only(), strings.Join(conditions, " and "))
	return s.removeUsing(matches, "m.rank <= m.copies and t.ctid = m.place and t.tableoid = m.leaf")
}
