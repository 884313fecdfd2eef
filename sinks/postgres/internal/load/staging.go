package load

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/sinks/postgres/internal/encode"
	"github.com/pgwake/pgwake/sinks/postgres/internal/pipeline"
)

// Rows may swap the values of a unique index, and the row that gives one up may
// come many batches after the row that takes it. So from its first collision to
// the end of the source transaction, a table's changes are staged. They wait in
// a table at the replica, as memory would have to hold the whole transaction.
// Staged values are text, and n orders the changes.

var collisions = []string{pipeline.UniqueViolation, pipeline.ExclusionViolation}

// mergeOrStage is merge for a table with a unique index beside its key.
func (l *Loader) mergeOrStage(ctx context.Context, t *Table, more bool) {
	if !t.staged && l.DB.Attempt(ctx, func() { l.merge(ctx, t) }, collisions...) == nil {
		return
	}
	if t.changes.count > 0 {
		l.stage(t)
	}
	if !more {
		l.applyStaged(ctx, t)
	}
}

func (s *statements) staging() string { return fmt.Sprintf("pgwake.staged_%d", s.Relation.OID) }

// stage moves the waiting changes to the staging table.
func (l *Loader) stage(t *Table) {
	all := t.sql.all
	if !t.staged {
		l.DB.Queue(fmt.Sprintf("create unlogged table %s (n bigint generated always as identity, deleted boolean, %s text)",
			t.sql.staging(), strings.Join(each(all, alias), " text, ")))
		t.staged = true
	}
	asText := slices.Repeat([]encode.Element{encode.Text}, len(all))
	add := func(deleted bool, positions []int, rows []event.Row) {
		if len(rows) == 0 {
			return
		}
		arrays := list(all[:len(positions)], func(i int) string { return fmt.Sprintf("pg_catalog.unnest($%d)", i+1) })
		sql := fmt.Sprintf("insert into %s (deleted, %s) select %t, %s", t.sql.staging(), list(positions, alias), deleted, arrays)
		columns, types := l.arrays.Encode(rows, positions, asText)
		l.DB.QueueRows(sql, columns, types, t.sql.suspects)
	}
	// In the order of merge.
	if t.sql.DeletedAt != "" {
		add(false, all, t.changes.rows(change.isWrittenThenDeleted))
	}
	add(true, t.sql.Shape.Key, t.changes.rows(change.isDeleted))
	add(false, all, t.changes.rows(change.isLive))
}

// applyStaged applies the last staged change to each key.
func (l *Loader) applyStaged(ctx context.Context, t *Table) {
	l.DB.Queue("analyze " + t.sql.staging())
	run := func(reinsert bool) {
		for _, sql := range t.sql.fromStaging(reinsert) {
			l.DB.QueueRows(sql, nil, nil, t.sql.suspects)
		}
	}
	l.DB.AllowScans(func() {
		// A delete may have freed the value, and then plain updates will do.
		if l.DB.Attempt(ctx, func() { run(false) }, collisions...) != nil {
			run(true)
		}
	})
	l.dropStaging(t)
}

func (l *Loader) dropStaging(t *Table) {
	if t.staged {
		l.DB.Queue("drop table " + t.sql.staging())
		t.staged = false
	}
}

// fromStaging returns the statements that apply the staging table. With reinsert
// set, all changed rows leave the table before any returns.
func (s *statements) fromStaging(reinsert bool) []string {
	typed := func(position int) string { return alias(position) + "::" + s.columns[position].Bare }
	// last selects each key's last change among some, if it passes the test.
	last := func(positions []int, among, test string) string {
		columns := list(positions, func(position int) string { return typed(position) + " " + alias(position) })
		return fmt.Sprintf("(select %s from (select distinct on (%s) * from %s where %s order by %[2]s, n desc) last where %[5]s) v",
			columns, list(s.Shape.Key, typed), s.staging(), among, test)
	}
	rows := last(s.all, "true", "not deleted")
	if s.DeletedAt != "" {
		rows = last(s.all, "not deleted", "true") // A row is marked in its last version.
	}
	var writes []string
	if reinsert {
		writes = append(writes, s.reinsert(rows))
	} else if s.canUpdate() {
		writes = append(writes, s.updateFrom(rows))
	}
	writes = append(writes, s.insertMissing(rows))
	remove := s.removeUsing(last(s.Shape.Key, "true", "deleted"), s.sameKey)
	if s.DeletedAt != "" {
		return append(writes, remove)
	}
	return append([]string{remove}, writes...)
}

// reinsert replaces the rows that the table has of those given, and keeps what
// is in the user's own columns. The count makes the delete end before the first insert.
func (s *statements) reinsert(rows string) string {
	names := each(s.insertable, s.name)
	values := each(s.insertable, value)
	for _, name := range slices.Sorted(maps.Keys(s.Relation.Columns)) {
		copied := slices.ContainsFunc(s.Shape.Columns, func(c event.Column) bool { return c.Name == name })
		if !copied && name != s.DeletedAt && !s.Relation.Columns[name].Generated {
			names = append(names, pg.Ident(name))
			values = append(values, "t."+pg.Ident(name))
		}
	}
	return fmt.Sprintf(`with gone as (%s returning %s)
		insert into %s (%s) overriding system value select * from gone where (select pg_catalog.count(*) from gone) is not null`,
		s.deleteUsing(rows, s.sameKey), strings.Join(values, ", "), s.Relation.Ident(), strings.Join(names, ", "))
}
