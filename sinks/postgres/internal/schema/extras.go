package schema

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.uber.org/zap"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/sinks/postgres/internal/pipeline"
	"github.com/pgwake/pgwake/sinks/postgres/internal/relation"
)

// commentPrefix starts the comment on an index or a sequence that the sink made.
const commentPrefix = "pgwake: "

// Extras copies indexes and sequences. No row depends on them, so one that the
// replica refuses is logged, and the stream goes on.
type Extras struct {
	db     *pipeline.Conn
	tables *Tables
	names  *names
	source *source
	log    *zap.Logger
	// warned has the table, kind and name of those whose failure is already logged.
	warned map[[3]string]bool
}

func (s *Extras) try(ctx context.Context, kind, name string, work func()) {
	err := s.db.Attempt(ctx, work, pipeline.AnyCode)
	if key := [3]string{s.db.About, kind, name}; err != nil && !s.warned[key] {
		s.warned[key] = true
		s.log.Warn("cannot copy "+kind+" to the replica", zap.String("name", name), zap.Error(err))
	}
}

// atSource runs a query that lists objects of the tables, and leaves out tables that are gone.
func atSource[T any](ctx context.Context, source *source, sql string, tables []*Table) map[*Table][]T {
	names := make([]string, len(tables))
	for i, t := range tables {
		names[i] = pg.Ident(t.Shape.Schema, t.Shape.Name)
	}
	byTable := map[*Table][]T{}
	source.read(ctx, func(db *pipeline.Conn) {
		byName := pipeline.Ask[map[string][]T](ctx, db, sql, names)
		for i, t := range tables {
			if objects, exists := byName[names[i]]; exists {
				byTable[t] = objects
			}
		}
	})
	return byTable
}

// atReplica runs such a query at the replica. The answer is by Relation.Ident.
func atReplica[T any](ctx context.Context, s *Tables, sql string, tables ...*Table) map[string][]T {
	names := make([]string, len(tables))
	for i, t := range tables {
		names[i] = s.Relation(ctx, t).Ident()
	}
	return pipeline.Ask[map[string][]T](ctx, s.db, sql, names)
}

// Index is a secondary index. The comment on a copy has the source's Body, as the
// replica may spell the same index another way.
type Index struct {
	Name, Body, Comment string
	// Extensions gives the schema of each extension that the index needs.
	Extensions map[string]string
}

//go:embed sql/indexes.sql
var indexesSQL string

func (i Index) standsFor(source Index) bool {
	return i.Body == source.Body || i.Comment == commentPrefix+source.Body
}

// SourceIndexes returns the indexes of those of the tables that the source still has.
func (s *Extras) SourceIndexes(ctx context.Context, tables []*Table) map[*Table][]Index {
	return atSource[Index](ctx, s.source, indexesSQL, tables)
}

// CopyIndexes makes the wanted indexes, none of them unique, and drops the copies of others.
func (s *Extras) CopyIndexes(ctx context.Context, tables []*Table, wanted map[*Table][]Index) {
	present := atReplica[Index](ctx, s.tables, indexesSQL, tables...)
	for _, t := range tables {
		s.db.About = t.Shape.String()
		rel := s.tables.Relation(ctx, t)
		dropStaleIndexes(s.db, rel, present[rel.Ident()], wanted[t])
		for _, index := range wanted[t] {
			if !slices.ContainsFunc(present[rel.Ident()], func(i Index) bool { return i.standsFor(index) }) {
				s.try(ctx, "an index", index.Name, func() { s.createIndex(ctx, rel, index) })
			}
		}
	}
}

// dropStaleIndexes drops the indexes that the sink made, unless they are wanted.
func dropStaleIndexes(db *pipeline.Conn, rel *relation.Relation, present, wanted []Index) {
	for _, index := range present {
		if strings.HasPrefix(index.Comment, commentPrefix) && !slices.ContainsFunc(wanted, index.standsFor) {
			db.Queue("drop index " + pg.Ident(rel.Schema, index.Name))
		}
	}
}

func (s *Extras) createIndex(ctx context.Context, rel *relation.Relation, index Index) {
	body := index.Body
	for extension, schema := range index.Extensions {
		if installed := s.names.extension(ctx, extension, schema); installed != schema {
			body = strings.NewReplacer(" "+schema+".", " "+pg.Ident(installed)+".", "("+schema+".", "("+pg.Ident(installed)+".").Replace(body)
		}
	}
	name := s.names.freeOrSpare(ctx, rel.Schema, index.Name)
	s.db.Queue("create index " + pg.Ident(name) + " on " + rel.Ident() + " " + body)
	s.db.Queue("comment on index " + pg.Ident(rel.Schema, name) + " is " + pg.Literal(commentPrefix+index.Body))
}

// Sequence is one that fills a column.
type Sequence struct {
	Column, Schema, Name, Options string
	Step                          int64
	// Last is nil if the sequence is unused, or the role may not read it.
	Last *int64
}

//go:embed sql/sequences.sql
var sequencesSQL string

// SourceSequences returns the sequences of those of the tables that have any.
func (s *Extras) SourceSequences(ctx context.Context, tables []*Table) map[*Table][]Sequence {
	found := atSource[Sequence](ctx, s.source, sequencesSQL, tables)
	maps.DeleteFunc(found, func(_ *Table, sequences []Sequence) bool { return len(sequences) == 0 })
	return found
}

// CopySequences gives each serial or identity column a sequence that goes on
// from the source's, so that the replica can take over.
func (s *Extras) CopySequences(ctx context.Context, tables []*Table, wanted map[*Table][]Sequence) {
	present := atReplica[Sequence](ctx, s.tables, sequencesSQL, tables...)
	for _, t := range tables {
		s.db.About = t.Shape.String()
		for _, source := range wanted[t] {
			// The sequence would give away a column that is masked or excluded.
			if slices.ContainsFunc(t.Shape.Columns, func(c event.Column) bool { return c.Name == source.Column && c.Mask == "" }) {
				s.try(ctx, "a sequence", source.Name, func() { s.setSequence(ctx, t, source, present) })
			}
		}
	}
}

func (s *Extras) setSequence(ctx context.Context, t *Table, source Sequence, present map[string][]Sequence) {
	rel, column := s.tables.Relation(ctx, t), pg.Ident(source.Column)
	target := Sequence{Schema: s.names.schemaFor(source.Schema)}
	if i := slices.IndexFunc(present[rel.Ident()], func(q Sequence) bool { return q.Column == source.Column }); i >= 0 {
		target = present[rel.Ident()][i]
	}
	if target.Schema == source.Schema && rel.Schema != t.Shape.Schema && s.source.isReplica(ctx) {
		return // It is the source's own sequence.
	}
	name := pg.Ident(target.Schema, target.Name)
	if target.Name == "" {
		name = s.ownSequence(ctx, source)
		s.db.Queue(fmt.Sprintf("alter table %s alter %s set default nextval(%s)", rel.Ident(), column, pg.Literal(name)))
	}
	further, furthest := "greatest", "max"
	if source.Step < 0 {
		further, furthest = "least", "min"
	}
	last := fmt.Sprintf("(select %s(%s) from %s)", furthest, column, rel.Ident())
	if source.Last != nil {
		last = strconv.FormatInt(*source.Last, 10)
	}
	// It only moves on, as several columns may share it. setval ignores NULL.
	s.db.Queue(fmt.Sprintf("select setval($1::regclass, %s(pg_sequence_last_value($1::regclass), %s))", further, last), name)
}

// ownSequence returns the sink's sequence for one of the source's, which it
// creates if need be. One that merely has the same name may be anybody's.
func (s *Extras) ownSequence(ctx context.Context, source Sequence) string {
	comment := commentPrefix + s.names.copyKey + ": " + pg.Ident(source.Schema, source.Name)
	name := pipeline.Ask[string](ctx, s.db, `select to_json(seqrelid::regclass::text) from pg_sequence
		join pg_description on (classoid, objoid) = ('pg_class'::regclass, seqrelid) where description = $1`, comment)
	if name == "" {
		schema := s.names.schemaFor(source.Schema)
		name = pg.Ident(schema, s.names.freeOrSpare(ctx, schema, source.Name))
		s.db.Queue("create sequence " + name + " " + source.Options)
		s.db.Queue("comment on sequence " + name + " is " + pg.Literal(comment))
	}
	return name
}
