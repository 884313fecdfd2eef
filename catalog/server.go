package catalog

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/sql"
)

// Server is what a source says of itself.
type Server struct {
	Database, Role string
	// Identity is as in Origin.
	Identity string
	// Started is when the postmaster did, and Recovered changes when it recovers from a crash.
	Started, Recovered string
	Timeline           int
	Standby            bool
	Snapshot           string
}

// DescribeServer reads in a transaction of its own.
func DescribeServer(ctx context.Context, conn *pgx.Conn) (s Server, err error) {
	err = pg.Within(ctx, conn, pg.Read, func() error {
		var mayReadControl bool
		err := conn.QueryRow(ctx, `select has_function_privilege('pg_control_system()', 'execute') and has_function_privilege('pg_control_checkpoint()', 'execute')`).Scan(&mayReadControl)
		if err != nil {
			return err
		}
		rows, _ := conn.Query(ctx, sql.Render("server.sql", mayReadControl))
		s, err = pgx.CollectExactlyOneRow(rows, pgx.RowToStructByPos[Server])
		return err
	})
	return s, err
}

// Origin returns the Origin of the server that conn leads to.
func (s Server) Origin(conn *pgx.Conn) Origin {
	return Origin{Identity: s.Identity, Address: pg.Address(conn.Config()), Started: s.Started}
}

// Origin tells one source database from another.
type Origin struct {
	// Identity is the system identifier and the database's OID, as in "7301/16384".
	Identity string `json:"identity"`
	// Address is host:port/database, and Started is when the server did.
	Address string `json:"address"`
	Started string `json:"started"`
}

// Anonymous reports whether the provider withholds the system identifier, so
// that unrelated databases are likely to have the same Identity.
func (o Origin) Anonymous() bool { return strings.HasPrefix(o.Identity, "/") }

// Same reports whether two Origins are of one database. An Identity is not
// enough, as a restored backup has its original's. The database must also be
// where it was, or on the same running server under another address.
func (o Origin) Same(other Origin) bool {
	return o.Identity == other.Identity && (o.Address == other.Address || o.Started == other.Started)
}
