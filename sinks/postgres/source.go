package postgres

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgwake/pgwake/internal/pg"
)

// readSource runs work in a read-only transaction on a new source connection.
func (s *sink) readSource(ctx context.Context, work func(source *session) error) error {
	conn, err := s.env.Source(ctx)
	if err != nil {
		return err
	}
	source := &session{conn: conn, batch: &pgconn.Batch{}}
	defer source.Close()
	if err := pg.Within(ctx, conn, pg.Read, func() error { return work(source) }); err != nil {
		return fmt.Errorf("reading the source: %v", err) // Not wrapped: explain speaks of the replica.
	}
	return nil
}

// isSource reports whether the sink's database is the source's, or the primary
// of which the source is a standby. It must be called in a transaction.
//
// URLs cannot tell, as a database has many. Nor can the system identifier
// alone, which a restored backup shares. So the sink takes a lock of a random
// number, and looks for it from the source.
func (s *sink) isSource(ctx context.Context) (bool, error) {
	if s.sameDatabase != nil {
		return *s.sameDatabase, nil
	}
	high, low := number(rand.Uint32()>>1), number(rand.Uint32()>>1)
	s.queue("select pg_advisory_xact_lock($1::int, $2::int)", high, low)
	if _, err := s.send(ctx); err != nil {
		return false, err
	}
	var seen struct{ Locked, Standby bool }
	var followed string
	err := s.readSource(ctx, func(source *session) (err error) {
		seen, err = ask[struct{ Locked, Standby bool }](ctx, source, `select json_build_object('standby', pg_is_in_recovery(), 'locked', exists (
			select from pg_locks l join pg_database d on d.oid = l.database
			where (l.locktype, l.classid, l.objid, d.datname) = ('advisory', $1::oid, $2::oid, current_database())))`, high, low)
		if err == nil && seen.Standby {
			followed, err = ask[string](ctx, source, script("identity"))
		}
		return err
	})
	if err != nil {
		return false, err
	}
	same := seen.Locked
	if followed != "" {
		own, err := ask[string](ctx, s.session, script("identity"))
		if err != nil {
			return false, err
		}
		same = own == followed
	}
	s.sameDatabase = &same
	return same, nil
}
