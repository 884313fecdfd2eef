package postgres

import (
	"context"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
)

// createRange lets Postgres name the multirange, unless that name is taken.
func (s *sink) createRange(ctx context.Context, t *event.Type, name, subtype string) error {
	schema := s.opts.schemaFor(t.Schema)
	options := "subtype = " + subtype
	// The collation decides which bound is the lower, so under another some of the source's ranges are invalid.
	collatable, err := ask[bool](ctx, s.session, "select to_json(typcollation <> 0) from pg_type where oid = $1::regtype", subtype)
	if err != nil {
		return err
	}
	if collatable {
		collation, err := s.rangeCollation(ctx, t)
		if err != nil {
			return err
		}
		if collation != "" {
			options += ", collation = " + collation
		}
	}
	create := "create type " + pg.Ident(schema, name) + " as range (" + options
	failure, err := s.try(ctx, create+")", "42710", "42723")
	if failure == nil {
		return err
	}
	multirange, err := s.spareName(ctx, name+"_multirange")
	s.queue(create + ", multirange_type_name = " + pg.Ident(schema, multirange) + ")")
	return err
}

// rangeCollation returns the collation that the source gave a range, if it gave one.
func (s *sink) rangeCollation(ctx context.Context, t *event.Type) (collation string, err error) {
	err = s.readSource(ctx, func(source *session) (err error) {
		collation, err = ask[string](ctx, source, `select to_json(c.oid::regcollation::text) from pg_range r
			join pg_collation c on c.oid = r.rngcollation where r.rngtypid = $1::oid and c.collprovider <> 'd'`, number(t.OID))
		return err
	})
	if err != nil || collation == "" {
		return "", err
	}
	return ask[string](ctx, s.session, "select to_json(to_regcollation($1)::text)", collation)
}
