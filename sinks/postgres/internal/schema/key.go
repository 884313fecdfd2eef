package schema

import (
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/sinks/postgres/internal/metadata"
	"github.com/pgwake/pgwake/sinks/postgres/internal/pipeline"
	"github.com/pgwake/pgwake/sinks/postgres/internal/relation"
)

// BuildKey ends a table's load, and gives it the index on its key if it lacks one.
func (s *Tables) BuildKey(ctx context.Context, t *Table) {
	s.db.About = t.Shape.String()
	wasLoading := t.Loading
	if wasLoading {
		t.Loading = false
		s.inventory.SaveTable(t.Table)
	}
	if len(t.Shape.Key) == 0 {
		return
	}
	rel := s.Relation(ctx, t)
	if rel.Key(t.Shape) != nil {
		return
	}
	key := relation.ColumnList(t.Shape, t.Shape.Key)
	add := "add primary key (" + key + ")"
	if slices.ContainsFunc(rel.Uniques, func(index relation.Unique) bool { return index.Primary }) {
		add = "add unique (" + key + ")"
	}
	err := s.db.Attempt(ctx, func() { s.alter(ctx, t, add) }, pipeline.UniqueViolation, pipeline.NotNullViolation)
	switch {
	case err == nil:
		return
	case wasLoading:
		// Keep the last version of each row that was appended more than once. A page with
		// room to spare is filled late, so ctid does not give the order; xmin and cmin do.
		s.db.AllowScans(func() {
			s.db.Queue(fmt.Sprintf(`delete from %[1]s where ctid = any (array(
				select ctid from (
					select ctid, row_number() over (partition by %[2]s order by age(xmin), cmin::text::bigint desc) from %[1]s
				) versions(ctid, rank) where rank > 1))`, rel.Only(), key))
		})
	case t.DeletedAt != "":
		s.archiveMarked(ctx, t)
	default:
		s.db.Refuse("%w; the rows at the replica do not fit the source's key, so empty that table", err)
	}
	s.alter(ctx, t, add)
}

// beforeRewrite ends a load while xmin and cmin still show the order of its rows.
func (s *Tables) beforeRewrite(ctx context.Context, t *Table) {
	if t.Loading && !t.Empty {
		s.BuildKey(ctx, t)
	}
}

// archiveMarked moves soft-deleted rows that do not fit a new key to a table of their own.
func (s *Tables) archiveMarked(ctx context.Context, t *Table) {
	rel := s.Relation(ctx, t)
	name := s.names.spare(ctx, rel.Name)
	marked := fmt.Sprintf("from %s where %s is not null", rel.Only(), pg.Ident(t.DeletedAt))
	s.db.Queue("create table " + pg.Ident(rel.Schema, name) + " as select * " + marked)
	// Listed as a dropped table, it makes way for a source table of its name.
	archive := newTable(s.oidOf(ctx, pg.Ident(rel.Schema, name)), metadata.TableState{Shape: t.Shape, Dropped: true, Schema: t.Schema, DeletedAt: t.DeletedAt})
	s.register(archive)
	s.inventory.SaveTable(archive.Table)
	s.write(ctx, t, "delete "+marked)
	if s.db.Err() == nil {
		s.log.Warn("deleted rows do not fit the table's new key and move to a table of their own", zap.Stringer("table", t.Shape), zap.String("to", name))
	}
}

// dropKey removes the index on the table's key, and the NOT NULL that it brought.
func (s *Tables) dropKey(ctx context.Context, t *Table) {
	rel := s.Relation(ctx, t)
	index := rel.Key(t.Shape)
	if index == nil {
		return
	}
	var actions []string
	if index.Constraint {
		actions = append(actions, "drop constraint "+pg.Ident(index.Name))
	} else {
		s.db.Queue("drop index " + pg.Ident(rel.Schema, index.Name))
	}
	for _, position := range t.Shape.Key {
		name := pg.Ident(t.Shape.Columns[position].Name)
		actions = append(actions, "alter "+name+" drop identity if exists")
		if index.Primary {
			actions = append(actions, "alter "+name+" drop not null")
		}
	}
	s.alter(ctx, t, actions...)
}
