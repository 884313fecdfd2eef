package postgres

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
)

// Rows may trade the values of a unique index, and the row that gives one up may
// come many batches after the row that takes it. So from its first collision to
// the end of the source transaction, a table's changes are parked. They wait in
// a table at the replica, as memory would have to hold the whole transaction.
// Parked values are text, and n orders the changes.

func (t *table) parking() string { return fmt.Sprintf("pgwake.parked_%d", t.OID) }

func parkedName(position int) string { return fmt.Sprint("c", position) }

// park moves t's waiting rows to its parking table.
func (s *sink) park(t *table) {
	shape := t.State.Shape
	all := t.statements.insert.positions
	if !t.parked {
		s.queue(fmt.Sprintf("create unlogged table %s (n bigint generated always as identity, deleted boolean, %s text)",
			t.parking(), joined(all, " text, ", parkedName)))
		t.parked = true
	}
	asText := slices.Repeat([]element{textElement}, len(all))
	add := func(deleted bool, positions []int, test func(*change) bool) {
		parameter := 0
		arrays := joined(positions, ", ", func(int) string {
			parameter++
			return fmt.Sprintf("pg_catalog.unnest($%d)", parameter)
		})
		sql := fmt.Sprintf("insert into %s (deleted, %s) select %t, %s", t.parking(), joined(positions, ", ", parkedName), deleted, arrays)
		if rows := t.pending.rows(test); len(rows) > 0 {
			s.encodeRows(&s.arrays, t, statement{sql, positions}, asText, rows)()
		}
	}
	// In the order of merge.
	if t.State.DeletedAt != "" {
		add(false, all, func(c *change) bool { return c.deleted && c.written })
	}
	add(true, shape.Key, func(c *change) bool { return c.deleted })
	add(false, all, func(c *change) bool { return !c.deleted })
}

// unpark applies the last parked change to each key.
func (s *sink) unpark(ctx context.Context, t *table) error {
	b := t.statements.builder
	s.queue("analyze " + t.parking())
	run := func(statements []string) {
		s.queueScan(func() {
			for _, sql := range statements {
				s.queueTyped(sql, nil, nil, nil, s.valuesOf(t))
			}
		})
	}
	// A delete may have freed the value, and then no row has to leave.
	failure, err := s.attempt(ctx, func() error {
		run(b.fromParking(t.parking(), false))
		return nil
	}, uniqueViolation, exclusionViolation)
	if failure != nil {
		run(b.fromParking(t.parking(), true))
	}
	s.dropParked(t)
	return err
}

func (s *sink) dropParked(t *table) {
	if t.parked {
		s.queue("drop table " + t.parking())
		t.parked = false
	}
}

// fromParking returns the statements that apply a parking table. With trading
// set, all rows leave the table before any returns.
func (b *builder) fromParking(parking string, trading bool) []string {
	typed := func(position int) string { return parkedName(position) + "::" + b.attribute(position).Bare }
	last := func(positions []int, among, test string) string {
		columns := joined(positions, ", ", func(position int) string { return typed(position) + " " + parkedName(position) })
		key := joined(b.shape.Key, ", ", typed)
		return fmt.Sprintf("(select %s from (select distinct on (%s) * from %s where %s order by %[2]s, n desc) last where %[5]s) v",
			columns, key, parking, among, test)
	}
	remove := b.remove(last(b.shape.Key, "true", "deleted"), b.match)
	rows := last(b.all, "true", "not deleted")
	if b.deletedAt != "" {
		rows = last(b.all, "not deleted", "true") // A row is marked in its last version.
	}
	var writes []string
	if trading {
		writes = append(writes, b.reinsert(rows))
	} else if set := b.set(given); set != "" {
		writes = append(writes, fmt.Sprintf("update %s t set %s from %s where %s", b.own(), set, rows, b.match))
	}
	writes = append(writes, b.insertMissing(rows))
	if b.deletedAt != "" {
		return append(writes, remove)
	}
	return append([]string{remove}, writes...)
}

// reinsert replaces the rows that the table has of those given, and keeps what
// is in the user's own columns. The count makes the delete end before the first insert.
func (b *builder) reinsert(rows string) string {
	var names, values []string
	for _, position := range b.stored {
		names = append(names, b.name(position))
		values = append(values, given(position))
	}
	for _, name := range slices.Sorted(maps.Keys(b.Columns)) {
		copied := slices.ContainsFunc(b.shape.Columns, func(c event.Column) bool { return c.Name == name })
		if !copied && name != b.deletedAt && !b.Columns[name].Generated {
			names = append(names, pg.Ident(name))
			values = append(values, "t."+pg.Ident(name))
		}
	}
	return fmt.Sprintf(`with gone as (%s returning %s)
		insert into %s (%s) overriding system value select * from gone where (select pg_catalog.count(*) from gone) is not null`,
		b.erase(rows, b.match), strings.Join(values, ", "), b.ident(), strings.Join(names, ", "))
}
