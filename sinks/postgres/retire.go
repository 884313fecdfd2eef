package postgres

import (
	"context"
	"slices"

	"github.com/pgwake/pgwake/internal/pg"
)

// sharers are those beside this sink who have a stake in a type.
type sharers struct {
	// Ledger says that another ledger lists it. Maker says that one of those
	// created it, and Source that one has it stand for another source type.
	Ledger, Maker, Source bool
	// User says that tables outside the copy have rows of it, and that the user
	// gave it to none of the copy's tables.
	User bool
}

var sharersSQL = script("sharers")

func (s *sink) sharers(ctx context.Context, row *typeRow) (sharers, error) {
	return ask[sharers](ctx, s.session, sharersSQL, number(row.OID), s.book.Key, number(row.State.Source))
}

// mayAlter reports whether renaming a type or its labels would touch only what is the sink's.
func (s *sink) mayAlter(ctx context.Context, row *typeRow) (bool, error) {
	others, err := s.sharers(ctx, row)
	return !others.Ledger && (row.State.Made || !others.User), err
}

// belongsToSource reports whether a type is the source's own, as it is when the
// sink is another schema of the same database. Such a type is never altered.
func (s *sink) belongsToSource(ctx context.Context, row *typeRow) (bool, error) {
	if row.State.Made || row.OID != row.State.Source {
		return false, nil
	}
	return s.isSource(ctx)
}

// moveType gives a type a name that is free. It changes schema under a spare
// name, as either schema may have a use for its other name, or its array's.
func (s *sink) moveType(ctx context.Context, actual actualType, schema, name string) error {
	spare, err := s.moveTypeAside(ctx, actual)
	if err != nil {
		return err
	}
	if actual.Schema != schema {
		s.queue("alter type " + pg.Ident(actual.Schema, spare) + " set schema " + pg.Ident(schema))
	}
	s.queue("alter type " + pg.Ident(schema, spare) + " rename to " + pg.Ident(name))
	return nil
}

func (s *sink) moveTypeAside(ctx context.Context, actual actualType) (name string, err error) {
	if name, err = s.spareName(ctx, actual.Name); err != nil {
		return "", err
	}
	s.queue("alter type " + actual.SQL + " rename to " + pg.Ident(name))
	s.renamed()
	return name, nil
}

// retire stops using a type, and frees its name if the sink may.
func (s *sink) retire(ctx context.Context, row *typeRow, actual actualType, mayAlter bool) error {
	row.State.Retired = true
	s.renamed()
	if err := s.saveType(row); err != nil || !mayAlter {
		return err
	}
	_, err := s.moveTypeAside(ctx, actual)
	return err
}

// moveTypeFromName frees a name that a table needs, as when a table's row type
// reached the replica before the table.
func (s *sink) moveTypeFromName(ctx context.Context, oid uint32, name string) error {
	if row := s.listedType(oid); row == nil || !row.State.Made {
		return refuse("a type that this stream did not make has the name %s at the replica; rename it, or use another schema with #schema=NAME", name)
	}
	actual, err := s.actualType(ctx, oid)
	if err == nil {
		_, err = s.moveTypeAside(ctx, actual)
	}
	return err
}

// dropRetiredTypes drops those that nothing uses any more, latest first, as a
// later type may be built on an earlier.
func (s *sink) dropRetiredTypes(ctx context.Context) error {
	for i, row := range slices.Backward(slices.Clone(s.book.Types)) {
		if !row.State.Retired || !row.State.Made {
			continue
		}
		unused, err := ask[string](ctx, s.session, `select to_json(format_type(y.oid, null)) from pg_type y where y.oid = $1 and not exists (
			select from pg_depend where refclassid = 'pg_type'::regclass and refobjid in (y.oid, y.typarray) and deptype = 'n')
			and not exists (select from pgwake.replica_types where type = y.oid and name <> $2)`, number(row.OID), s.book.Key)
		if err != nil {
			return err
		}
		if unused == "" {
			continue
		}
		failure, err := s.try(ctx, "drop type "+unused, "2BP01")
		if err != nil {
			return err
		}
		if failure == nil {
			s.queue("delete from pgwake.replica_types where type = $1::oid", number(row.OID))
			s.book.Types = slices.Delete(s.book.Types, i, i+1)
		}
	}
	return nil
}
