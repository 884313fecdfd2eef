package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/pgwake/pgwake/internal/pg"
)

// copiedMark starts the comment on an index that the sink made. The source's
// definition follows, as the replica may spell the same index another way.
const copiedMark = "pgwake: "

type index struct {
	Name    string `json:"name"`
	Body    string `json:"body"`
	Comment string `json:"comment"`
	// Extensions gives the schema of each extension that the index needs.
	Extensions map[string]string `json:"extensions"`
}

func (i index) copied() bool { return strings.HasPrefix(i.Comment, copiedMark) }

func (i index) stands(source index) bool {
	return i.Body == source.Body || i.Comment == copiedMark+source.Body
}

func (t *table) replicaName() string { return t.relation.ident() }

// copyIndexes makes the source's indexes, none of them unique, and drops the
// copies of those that the source no longer has.
func (s *sink) copyIndexes(ctx context.Context, tables []*table) error {
	var wanted, present map[string][]index
	err := s.readSource(ctx, func(source *session) (err error) {
		wanted, err = askAbout[index](ctx, source, "indexes", tables, (*table).sourceName)
		return err
	})
	if err != nil {
		return err
	}
	return s.each(ctx, tables, func(t *table) (err error) {
		if present == nil {
			if err := s.describe(ctx, tables...); err != nil {
				return err
			}
			if present, err = askAbout[index](ctx, s.session, "indexes", tables, (*table).replicaName); err != nil {
				return err
			}
		}
		want, stillThere := wanted[t.sourceName()]
		if !stillThere {
			return nil
		}
		have := present[t.replicaName()]
		for _, copied := range have {
			if copied.copied() && !slices.ContainsFunc(want, copied.stands) {
				s.queue("drop index " + pg.Ident(t.relation.Schema, copied.Name))
			}
		}
		for _, source := range want {
			if slices.ContainsFunc(have, func(i index) bool { return i.stands(source) }) {
				continue
			}
			if err := s.optional(ctx, "an index", source.Name, func() error { return s.createIndex(ctx, t, source) }); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *sink) createIndex(ctx context.Context, t *table, source index) error {
	body, name := source.Body, source.Name
	for extension, schema := range source.Extensions {
		installed, err := s.extension(ctx, extension, schema)
		if err != nil {
			return err
		}
		if installed != schema {
			body = strings.NewReplacer(" "+schema+".", " "+pg.Ident(installed)+".", "("+schema+".", "("+pg.Ident(installed)+".").Replace(body)
		}
	}
	found, err := s.occupant(ctx, t.relation.Schema, name)
	if err == nil && !found.free() {
		name, err = s.spareName(ctx, name)
	}
	if err != nil {
		return err
	}
	s.queue("create index " + pg.Ident(name) + " on " + t.relation.ident() + " " + body)
	s.queue("comment on index " + pg.Ident(t.relation.Schema, name) + " is " + pg.Literal(copiedMark+source.Body))
	return nil
}

// dropCopiedIndexes clears the way for a change of type, which an index's
// expression or operator class may not survive. Flush makes them again.
func (s *sink) dropCopiedIndexes(ctx context.Context, t *table) error {
	present, err := askAbout[index](ctx, s.session, "indexes", []*table{t}, (*table).replicaName)
	for _, index := range present[t.replicaName()] {
		if index.copied() {
			s.queue("drop index " + pg.Ident(t.relation.Schema, index.Name))
		}
	}
	return err
}
