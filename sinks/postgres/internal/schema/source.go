package schema

import (
	"context"
	_ "embed"
	"fmt"
	"math/rand/v2"

	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/sinks/postgres/internal/pipeline"
)

// source reads what no event carries from the source database.
type source struct {
	connect func(context.Context) (*pgx.Conn, error)
	// replica keeps any error.
	replica *pipeline.Conn
	// same is isReplica's answer, once it is known.
	same *bool
}

// read runs work in a read-only transaction on a new connection.
func (s *source) read(ctx context.Context, work func(*pipeline.Conn)) {
	if s.replica.Err() != nil {
		return
	}
	conn, err := s.connect(ctx)
	if err != nil {
		s.replica.Fail(err)
		return
	}
	defer pg.Close(conn)
	db := &pipeline.Conn{Raw: conn}
	if err := db.Within(ctx, pg.Read, func() { work(db) }); err != nil {
		s.replica.Fail(fmt.Errorf("reading the source: %v", err)) // Not wrapped, lest it pass for the replica's.
	}
}

//go:embed sql/identity.sql
var identitySQL string

// isReplica reports whether the source is the sink's own database, or a standby of it.
//
// URLs cannot tell, as a database has many. Nor can the system identifier
// alone, which a restored backup shares. So the sink takes a lock of a random
// number, and looks for it from the source.
func (s *source) isReplica(ctx context.Context) bool {
	if s.same != nil {
		return *s.same
	}
	high, low := rand.Int32(), rand.Int32()
	s.replica.Exec(ctx, "select pg_advisory_xact_lock($1::int, $2::int)", high, low)
	var same bool
	var primary string
	s.read(ctx, func(db *pipeline.Conn) {
		same = pipeline.Ask[bool](ctx, db, `select to_json(exists (select from pg_locks l join pg_database d on d.oid = l.database
			where (l.locktype, l.classid, l.objid, d.datname) = ('advisory', $1::oid, $2::oid, current_database())))`, high, low)
		if pipeline.Ask[bool](ctx, db, "select to_json(pg_is_in_recovery())") {
			primary = pipeline.Ask[string](ctx, db, identitySQL)
		}
	})
	if primary != "" { // A standby does not show its primary's advisory locks.
		same = primary == pipeline.Ask[string](ctx, s.replica, identitySQL)
	}
	if s.replica.Err() == nil {
		s.same = &same
	}
	return same
}
