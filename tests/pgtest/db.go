package pgtest

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// names numbers databases and roles.
var names atomic.Int64

// DB is a database as one role sees it. Each call uses a connection of its own
// and fails the test on an error; SQL without arguments may be several statements.
type DB struct {
	Name     string
	Role     string
	URL      string // as Role; it has no query string
	AdminURL string // as the superuser
	Server   *Server

	t testing.TB
}

func newDB(t testing.TB, s *Server, name, role string) *DB {
	return &DB{Name: name, Role: role, URL: s.URL(role, name), AdminURL: s.URL(Superuser, name), Server: s, t: t}
}

// NewRole returns the database as seen by a new role that may only log in.
func (db *DB) NewRole() *DB {
	db.t.Helper()
	role := fmt.Sprintf("role%d", names.Add(1))
	db.Admin(createRole(role))
	return db.As(role)
}

// As returns the database as seen by an existing role, such as Superuser.
func (db *DB) As(role string) *DB { return newDB(db.t, db.Server, db.Name, role) }

// On returns the same database on a standby or a restored copy.
func (db *DB) On(s *Server) *DB { return newDB(db.t, s, db.Name, db.Role) }

// Via returns URL with the address of a proxy or pooler in place of the server's.
func (db *DB) Via(addr string) string { return strings.Replace(db.URL, db.Server.Addr(), addr, 1) }

// Exec runs sql as the role.
func (db *DB) Exec(sql string, args ...any) {
	db.t.Helper()
	require.NoError(db.t, db.Try(sql, args...), sql)
}

// Try runs sql as the role and returns its error.
func (db *DB) Try(sql string, args ...any) error {
	return withConn(db.URL, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, sql, args...)
		return err
	})
}

// Admin runs sql as the superuser.
func (db *DB) Admin(sql string, args ...any) {
	db.t.Helper()
	db.As(Superuser).Exec(sql, args...)
}

// Strings returns the first column of one query as text, with NULL as "NULL".
func (db *DB) Strings(sql string, args ...any) (values []string) {
	db.t.Helper()
	require.NoError(db.t, withConn(db.URL, func(ctx context.Context, conn *pgx.Conn) (err error) {
		values, err = firstColumn(ctx, conn, sql, args...)
		return err
	}), sql)
	return values
}

// Await waits until a query of one boolean returns true.
func (db *DB) Await(sql string, args ...any) {
	db.t.Helper()
	require.NoError(db.t, withConn(db.URL, func(ctx context.Context, conn *pgx.Conn) error {
		return await(sql, func() (bool, error) {
			values, err := firstColumn(ctx, conn, sql, args...)
			return len(values) == 1 && values[0] == "t", err
		})
	}), sql)
}

// Connect opens a connection as the role, which is closed when the test ends.
func (db *DB) Connect() *pgx.Conn {
	db.t.Helper()
	conn, err := connect(context.Background(), db.URL)
	require.NoError(db.t, err)
	db.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}
