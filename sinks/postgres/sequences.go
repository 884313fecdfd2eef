package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
)

// sequence is one that fills a column.
type sequence struct {
	Column  string `json:"column"`
	Schema  string `json:"schema"`
	Name    string `json:"name"`
	Step    int64  `json:"step"`
	Options string `json:"options"`
	// Last is nil if the sequence is unused, or the role may not read it.
	Last *int64 `json:"last"`
}

// copySequences gives each serial or identity column a sequence that goes on
// from the source's, so that the replica can take over.
func (s *sink) copySequences(ctx context.Context, tables []*table) error {
	var wanted map[string][]sequence
	err := s.readSource(ctx, func(source *session) (err error) {
		wanted, err = askAbout[sequence](ctx, source, "sequences", tables, (*table).sourceName)
		return err
	})
	if err != nil {
		return err
	}
	tables = slices.DeleteFunc(slices.Clone(tables), func(t *table) bool { return len(wanted[t.sourceName()]) == 0 })
	return s.each(ctx, tables, func(t *table) error {
		present, err := askAbout[sequence](ctx, s.session, "sequences", []*table{t}, (*table).replicaName)
		if err != nil {
			return err
		}
		for _, source := range wanted[t.sourceName()] {
			if !slices.ContainsFunc(t.State.Shape.Columns, func(c event.Column) bool { return c.Name == source.Column && c.Mask == "" }) {
				continue
			}
			err := s.optional(ctx, "a sequence", source.Name, func() error { return s.setSequence(ctx, t, source, present[t.replicaName()]) })
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *sink) setSequence(ctx context.Context, t *table, source sequence, present []sequence) error {
	target := sequence{Schema: s.opts.schemaFor(source.Schema), Name: source.Name}
	existing := slices.IndexFunc(present, func(q sequence) bool { return q.Column == source.Column })
	if existing >= 0 {
		target = present[existing]
	}
	if target.Schema == source.Schema && t.relation.Schema != t.State.Shape.Schema {
		if same, err := s.isSource(ctx); err != nil || same {
			return err // It is the source's own sequence.
		}
	}
	name := pg.Ident(target.Schema, target.Name)
	if existing < 0 {
		var err error
		if name, err = s.ownSequence(ctx, source); err != nil {
			return err
		}
		s.queue(fmt.Sprintf("alter table %s alter %s set default nextval(%s)", t.relation.ident(), pg.Ident(source.Column), pg.Literal(name)))
	}
	further, furthest := "greatest", "max"
	if source.Step < 0 {
		further, furthest = "least", "min"
	}
	last := fmt.Sprintf("(select %s(%s) from %s)", furthest, pg.Ident(source.Column), t.relation.ident())
	if source.Last != nil {
		last = strconv.FormatInt(*source.Last, 10)
	}
	// It only moves on, as several columns may share it. setval ignores NULL.
	s.queue(fmt.Sprintf("select setval($1::regclass, %s(pg_sequence_last_value($1::regclass), %s))", further, last), name)
	return nil
}

// ownSequence returns the sink's sequence for one of the source's, which it
// creates if need be. One that merely has the same name may be anybody's.
func (s *sink) ownSequence(ctx context.Context, source sequence) (string, error) {
	mark := copiedMark + s.book.Key + ": " + pg.Ident(source.Schema, source.Name)
	marked, err := ask[string](ctx, s.session, `select to_json(seqrelid::regclass::text) from pg_sequence
		join pg_description on (classoid, objoid) = ('pg_class'::regclass, seqrelid) where description = $1`, mark)
	if err != nil || marked != "" {
		return marked, err
	}
	schema, name := s.opts.schemaFor(source.Schema), source.Name
	found, err := s.occupant(ctx, schema, name)
	if err == nil && !found.free() {
		name, err = s.spareName(ctx, name)
	}
	if err != nil {
		return "", err
	}
	created := pg.Ident(schema, name)
	s.queue("create sequence " + created + " " + source.Options)
	s.queue("comment on sequence " + created + " is " + pg.Literal(mark))
	return created, nil
}
