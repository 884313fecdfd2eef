package pgtest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// Server is a Cluster that one test has to itself. Its methods fail that test.
type Server struct {
	*Cluster
	t       testing.TB
	primary *Server // of a standby
	altered bool    // so that it cannot be reused, as after a restart
}

// pool holds emptied servers by their binaries and settings.
type pool struct {
	mu       sync.Mutex
	clusters map[string][]*Cluster
}

var idle = pool{clusters: map[string][]*Cluster{}}

// take returns nil if the pool has no such server.
func (p *pool) take(key string) *Cluster {
	p.mu.Lock()
	defer p.mu.Unlock()
	waiting := p.clusters[key]
	if len(waiting) == 0 {
		return nil
	}
	p.clusters[key] = waiting[1:]
	return waiting[0]
}

func (p *pool) put(key string, cluster *Cluster) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clusters[key] = append(p.clusters[key], cluster)
}

// Main runs a package's tests and then removes its servers. Call it from TestMain.
func Main(m *testing.M) {
	defer Shutdown()
	m.Run()
}

// New returns a server with wal_level=logical and fsync=off, unless settings,
// each "name=value", say otherwise.
func New(t testing.TB, settings ...string) *Server {
	t.Helper()
	bin, err := findBin()
	require.NoError(t, err)
	return borrow(t, bin, settings)
}

// NewSystem is New on the distribution's Postgres, whichever version is under
// test, for wal2json and pg_repack, which conda-forge lacks. It allows wal2json
// as an output plugin.
func NewSystem(t testing.TB, settings ...string) *Server {
	t.Helper()
	bin, err := findSystemBin()
	require.NoError(t, err)
	return borrow(t, bin, append(allowPlugins(bin, "wal2json"), settings...))
}

// borrow takes an idle server or starts one. When the test ends, the server is
// emptied for the next test, or removed if that is not possible.
func borrow(t testing.TB, bin string, settings []string) *Server {
	t.Helper()
	key := bin + "\n" + strings.Join(settings, "\n")
	cluster := idle.take(key)
	if cluster == nil {
		var err error
		cluster, err = launch(bin, settings)
		require.NoError(t, err)
	}
	s := &Server{Cluster: cluster, t: t}

	logged := len(s.Log())
	t.Cleanup(func() {
		if t.Failed() {
			log := s.Log()[logged:]
			t.Logf("end of the server's log:\n%s", log[max(0, len(log)-2000):])
		}
		if s.altered || t.Failed() || s.empty() != nil {
			require.NoError(t, s.Close())
			return
		}
		idle.put(key, s.Cluster)
	})
	return s
}

// emptyingStatements lists the statements that empty a server. If a test has left
// a prepared transaction or a changed setting, the first fails on purpose: a new
// server is quicker than undoing those.
const emptyingStatements = `
SELECT statement FROM (
	SELECT 0, 'SELECT 1/0' WHERE EXISTS (SELECT FROM pg_prepared_xacts)
		OR EXISTS (SELECT FROM pg_file_settings WHERE sourcefile LIKE '%.auto.conf')
		OR EXISTS (SELECT FROM pg_settings WHERE sourcefile LIKE '%.auto.conf')
		OR EXISTS (SELECT FROM pg_db_role_setting WHERE setdatabase = 0 AND setrole IN (0, 10))
	UNION ALL SELECT 1, format('SELECT pg_drop_replication_slot(%L)', slot_name) FROM pg_replication_slots
	UNION ALL SELECT 2, format('DROP DATABASE %I (FORCE)', datname) FROM pg_database
		WHERE datname NOT IN ('postgres', 'template0', 'template1')
	UNION ALL SELECT 3, format('DROP ROLE %I', rolname) FROM pg_roles WHERE oid >= 16384
) AS steps (step, statement) ORDER BY step`

func (s *Server) empty() error {
	return withConn(s.URL(Superuser, "postgres"), func(ctx context.Context, conn *pgx.Conn) error {
		statements, err := firstColumn(ctx, conn, emptyingStatements)
		if err != nil {
			return err
		}
		return s.admin(slices.Insert(statements, 0, "SET synchronous_commit = off")...)
	})
}

// Stop stops the server.
func (s *Server) Stop(mode StopMode) {
	s.t.Helper()
	s.altered = true
	require.NoError(s.t, s.Cluster.Stop(mode))
}

// Start starts the stopped server on the same port, with any further settings.
func (s *Server) Start(settings ...string) {
	s.t.Helper()
	require.NoError(s.t, s.Cluster.Start(settings...))
}

// Restart stops the server cleanly and starts it with any further settings.
func (s *Server) Restart(settings ...string) {
	s.t.Helper()
	s.Stop(Fast)
	s.Start(settings...)
}

// Crash stops the server without a checkpoint and starts it again, so that it
// recovers from its WAL. Stop(Immediate) leaves it down.
func (s *Server) Crash() {
	s.t.Helper()
	s.Stop(Immediate)
	s.Start()
}

// Database makes a database owned by a new role that has REPLICATION and is no
// superuser. Options, such as "ENCODING 'LATIN1'", go to CREATE DATABASE.
func (s *Server) Database(t testing.TB, options ...string) *DB {
	t.Helper()
	name := fmt.Sprintf("db%d", names.Add(1))
	require.NoError(t, s.CreateDatabase(name, options...))
	return s.Open(t, name)
}

// Open returns a database that CreateDatabase made, as its owner sees it.
func (s *Server) Open(t testing.TB, name string) *DB { return newDB(t, s, name, name) }
