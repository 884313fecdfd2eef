package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
)

// statement is SQL that takes a set of rows, as one array for each of the
// shape's positions listed. It is empty if there is nothing for it to do.
type statement struct {
	sql       string
	positions []int
}

// statements write to one table. In them t is the table and v the rows given,
// whose columns are c0, c1 and so on, by position in the shape.
type statements struct {
	copy, insert statement
	// update and upsert both leave the rows in the table. update is the faster
	// if their keys are there already.
	update, upsert statement
	// packers serve copy's columns. They are nil unless each column has one.
	packers []packer
	// elements are the types in which the others take each position.
	elements []element
	// remove deletes, or marks.
	remove statement
	// arbiter says that a duplicate key fails at once.
	arbiter bool
	// entangled says that the table has a unique index beside its key.
	entangled bool
	// suspects are the columns to name if a value is refused.
	suspects []string
	// builder writes the statements that are seldom needed.
	builder *builder
}

// builder writes a table's statements. They name operators and functions in
// full, as they may run under the user's search_path.
type builder struct {
	*relation
	shape     *event.Shape
	deletedAt string
	// all, stored and settable are positions: of every column, of those that
	// an INSERT may name, and of those that an UPDATE may.
	all, stored, settable []int
	// match is the condition that t and v have the same key.
	match string
}

func (t *table) build() (*statements, error) {
	b := builder{relation: t.relation, shape: t.State.Shape, deletedAt: t.State.DeletedAt}
	for position, column := range b.shape.Columns {
		actual, exists := b.Columns[column.Name]
		if !exists {
			return nil, refuse("the replica's %s has lost its column %s; drop that table to have it copied again", b.ident(), pg.Ident(column.Name))
		}
		b.all = append(b.all, position)
		if !actual.Generated {
			b.stored = append(b.stored, position)
			if actual.Identity != "a" {
				b.settable = append(b.settable, position)
			}
		}
	}
	built := &statements{insert: statement{b.insert(b.rows(b.all)), b.all}, suspects: b.suspects(), builder: &b}
	for _, position := range b.all {
		built.elements = append(built.elements, elementFor(b.attribute(position)))
	}
	if len(b.stored) > 0 {
		built.copy = statement{fmt.Sprintf("copy %s (%s) from stdin", b.ident(), b.names(b.stored)), b.stored}
		built.packers = b.packers()
	}
	if len(b.shape.Key) == 0 {
		built.remove = b.removeTwins()
	} else if key := b.key(b.shape); key != nil {
		b.keyed(built, key)
	}
	return built, nil
}

func (b *builder) name(position int) string { return pg.Ident(b.shape.Columns[position].Name) }

func (b *builder) names(positions []int) string { return joined(positions, ", ", b.name) }

func (b *builder) attribute(position int) attribute { return b.Columns[b.shape.Columns[position].Name] }

func (b *builder) packers() []packer {
	packers := make([]packer, len(b.stored))
	for i, position := range b.stored {
		if packers[i] = packerFor(b.attribute(position)); packers[i] == nil {
			return nil
		}
	}
	return packers
}

func given(position int) string { return fmt.Sprintf("v.c%d", position) }

// rows is the FROM item v. Several unnest calls in a select list advance in
// step, and unlike those in FROM are not first copied to a store.
func (b *builder) rows(positions []int) string {
	if len(positions) == 0 {
		return "pg_catalog.generate_series(1, $1::int) v"
	}
	parameter := 0
	return "(select " + joined(positions, ", ", func(position int) string {
		parameter++
		return fmt.Sprintf("pg_catalog.unnest($%d)::%s c%d", parameter, b.attribute(position).Bare, position)
	}) + ") v"
}

func (b *builder) insert(from string) string {
	if len(b.stored) == 0 {
		return fmt.Sprintf("insert into %s as t select from %s", b.ident(), from)
	}
	return fmt.Sprintf("insert into %s as t (%s) overriding system value select %s from %s",
		b.ident(), b.names(b.stored), joined(b.stored, ", ", given), from)
}

func (b *builder) insertMissing(from string) string {
	return fmt.Sprintf("%s where not exists (select from %s t where %s)", b.insert(from), b.own(), b.match)
}

// set assigns the key too: an equal key may be spelled anew, as 1.0 and 1.00.
func (b *builder) set(value func(position int) string) string {
	var assignments []string
	for _, position := range b.settable {
		assignments = append(assignments, b.name(position)+" = "+value(position))
	}
	if b.deletedAt != "" {
		assignments = append(assignments, pg.Ident(b.deletedAt)+" = null")
	}
	return strings.Join(assignments, ", ")
}

// remove deletes or marks the rows of t that meet a condition with from.
func (b *builder) remove(from, condition string) string {
	if b.deletedAt == "" {
		return b.erase(from, condition)
	}
	return fmt.Sprintf("update %s t set %[2]s = pg_catalog.now() from %s where %s and t.%[2]s is null",
		b.own(), pg.Ident(b.deletedAt), from, condition)
}

func (b *builder) erase(from, condition string) string {
	return fmt.Sprintf("delete from %s t using %s where %s", b.own(), from, condition)
}

func (b *builder) keyed(built *statements, key *unique) {
	b.match = joined(b.shape.Key, " and ", func(position int) string {
		// A domain over an enum has no operators of its own, nor finds the enum's.
		cast := b.attribute(position).Underlying
		if cast != "" {
			cast = "::" + cast
		}
		return fmt.Sprintf("t.%s%s operator(%s.=) %s%[2]s",
			b.name(position), cast, key.Columns[b.shape.Columns[position].Name], given(position))
	})
	built.arbiter, built.entangled = key.Immediate, len(b.Uniques) > 1
	built.remove = statement{b.remove(b.rows(b.shape.Key), b.match), b.shape.Key}
	if position := b.shape.Key[0]; len(b.shape.Key) == 1 && b.deletedAt == "" && !b.Partitioned &&
		slices.Contains(quickTypes, b.attribute(position).Bare) {
		// One scan of the index for all keys is cheaper than a join.
		built.remove.sql = fmt.Sprintf("delete from %s t where t.%s operator(pg_catalog.=) any($1::%s[])", b.own(), b.name(position), b.attribute(position).Bare)
	}
	rows := b.rows(b.all)
	if b.deletedAt != "" {
		// Rows that came and went may be several spellings of one key.
		rows = fmt.Sprintf("(select distinct on (%s) * from %s) v", joined(b.shape.Key, ", ", given), rows)
	}
	update, onConflict := b.insertMissing(rows), "nothing"
	if set := b.set(given); set != "" {
		// The search for missing rows runs only if the count shows that there are some.
		update = fmt.Sprintf("with updated as (update %s t set %s from %s where %s returning 1) %s and (select pg_catalog.count(*) from updated) operator(pg_catalog.<>) pg_catalog.cardinality($1)",
			b.own(), set, b.rows(b.all), b.match, update)
		onConflict = "update set " + b.set(func(position int) string { return "excluded." + b.name(position) })
	}
	built.update, built.upsert = statement{update, b.all}, statement{update, b.all}
	if key.Immediate {
		built.upsert.sql = fmt.Sprintf("%s on conflict (%s) do %s", b.insert(rows), keyNames(b.shape), onConflict)
	}
}

// quickTypes have an equality that is cheap and agrees with their text.
var quickTypes = []string{"bigint", "integer", "uuid", "timestamp with time zone", "timestamp without time zone", "date", "text", "character varying"}

// removeTwins removes one row for each row given, from a table without a key,
// in one scan. Rows are compared as text, as not every type has an equality.
func (b *builder) removeTwins() statement {
	wanted := joined(b.all, ", ", func(position int) string { return given(position) + "::" + b.attribute(position).Type })
	present := joined(b.all, ", ", func(position int) string { return "t." + b.name(position) })
	conditions := []string{"true"}
	if b.deletedAt != "" {
		conditions = append(conditions, "t."+pg.Ident(b.deletedAt)+" is null")
	}
	// A few plain comparisons spare most rows the cast to text.
	for _, position := range b.all {
		if slices.Contains(quickTypes, b.attribute(position).Bare) && len(conditions) < 4 {
			conditions = append(conditions, fmt.Sprintf("(t.%[1]s is null or t.%[1]s in (select %s from v))", b.name(position), given(position)))
		}
	}
	twins := fmt.Sprintf(`(
		with v as materialized (select * from %s),
		wanted as (select row(%s)::text collate "C" image, pg_catalog.count(*) copies from v group by 1),
		present as materialized (select t.tableoid leaf, t.ctid place, row(%s)::text collate "C" image from %s t where %s)
		select leaf, place, copies, pg_catalog.row_number() over (partition by image) rank from present join wanted using (image)) twin`,
		b.rows(b.all), wanted, present, b.own(), strings.Join(conditions, " and "))
	return statement{b.remove(twins, "twin.rank <= twin.copies and t.ctid = twin.place and t.tableoid = twin.leaf"), b.all}
}
