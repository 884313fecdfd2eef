package postgres

import (
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
)

func keyNames(shape *event.Shape) string {
	return joined(shape.Key, ", ", func(position int) string { return pg.Ident(shape.Columns[position].Name) })
}

// sameKey reports whether rows keep their identity from one shape to the next.
func sameKey(old, next *event.Shape) bool {
	return len(old.Key) == len(next.Key) && !slices.ContainsFunc(next.Key, func(position int) bool {
		column := &next.Columns[position]
		was := old.Position(column.ID)
		return !slices.Contains(old.Key, was) || old.Columns[was].Epoch != column.Epoch
	})
}

// buildKey gives a described table the index on its key, if it lacks one.
func (s *sink) buildKey(ctx context.Context, t *table) error {
	shape, loaded := t.State.Shape, t.State.Loading
	s.about = shape.String()
	if loaded {
		t.State.Loading, t.statements = false, nil
		if err := s.save(t); err != nil {
			return err
		}
	}
	if len(shape.Key) == 0 || t.relation.key(shape) != nil {
		return nil
	}
	kind := "primary key"
	if slices.ContainsFunc(t.relation.Uniques, func(index unique) bool { return index.Primary }) {
		kind = "unique"
	}
	add := fmt.Sprintf("alter table %s add %s (%s)", t.relation.ident(), kind, keyNames(shape))
	failure, err := s.try(ctx, add, uniqueViolation, notNullViolation)
	switch {
	case err != nil:
		return err
	case failure == nil:
		t.altered()
		return nil
	case loaded:
		s.dropSuperseded(t)
	case t.State.DeletedAt != "":
		if err := s.archiveMarked(ctx, t); err != nil {
			return err
		}
	default:
		return refuse("%w; the rows at the replica do not fit the source's key, so empty that table", failure)
	}
	t.altered()
	s.queue(add)
	return nil
}

// dropSuperseded keeps the last version of each row that a load appended more
// than once. A page with room to spare is filled late, so ctid does not give
// the order; the transaction and its command counter do.
func (s *sink) dropSuperseded(t *table) {
	s.queueScan(func() {
		s.queue(fmt.Sprintf(`delete from %[1]s where ctid = any (array(
			select ctid from (
				select ctid, row_number() over (partition by %[2]s order by age(xmin), cmin::text::bigint desc) from %[1]s
			) versions(ctid, rank) where rank > 1))`, t.relation.own(), keyNames(t.State.Shape)))
	})
}

// archiveMarked moves soft-deleted rows that do not fit a new key to a table
// of their own.
func (s *sink) archiveMarked(ctx context.Context, t *table) error {
	name, err := s.spareName(ctx, t.relation.Name)
	if err != nil {
		return err
	}
	marked := fmt.Sprintf("from %s where %s is not null", t.relation.own(), pg.Ident(t.State.DeletedAt))
	s.queue("create table " + pg.Ident(t.relation.Schema, name) + " as select * " + marked)
	// Listed as a kept copy, it makes way for a source table of its name.
	archive := &table{State: tableState{Shape: t.State.Shape, Dropped: true, Schema: t.State.Schema, DeletedAt: t.State.DeletedAt}}
	if archive.OID, err = s.tableOID(ctx, pg.Ident(t.relation.Schema, name)); err != nil {
		return err
	}
	s.byOID[archive.OID] = archive
	if err := s.save(archive); err != nil {
		return err
	}
	s.env.Log.Warn("deleted rows do not fit the table's new key and move to a table of their own",
		zap.Stringer("table", t.State.Shape), zap.String("to", name))
	return s.withRules(ctx, t, func() error {
		s.queue("delete " + marked)
		return nil
	})
}

// dropKey removes the index on the key of shape, and the NOT NULL that it brought.
func (s *sink) dropKey(ctx context.Context, t *table, shape *event.Shape) error {
	index := t.relation.key(shape)
	if index == nil {
		return nil
	}
	var actions []string
	if index.Constraint {
		actions = append(actions, "drop constraint "+pg.Ident(index.Name))
	} else {
		s.queue("drop index " + pg.Ident(t.relation.Schema, index.Name))
	}
	for _, position := range shape.Key {
		name := shape.Columns[position].Name
		actions = append(actions, "alter "+pg.Ident(name)+" drop identity if exists")
		if index.Primary {
			actions = append(actions, "alter "+pg.Ident(name)+" drop not null")
		}
	}
	return s.alter(ctx, t, actions...)
}
