package pgtest

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func (c *Cluster) baseBackup(dir string, options ...string) error {
	_, err := run(c.Bin("pg_basebackup"), append(options,
		"--dbname", c.URL(Superuser, "postgres"), "--pgdata", dir, "--checkpoint=fast", "--no-sync", "--no-manifest")...)
	return err
}

// LaunchStandby starts a streaming standby of the server, with its settings
// and any further ones.
func (c *Cluster) LaunchStandby(settings ...string) (*Cluster, error) {
	return launchFrom(c.bin, c.Version, settings, func(dir string) error {
		return c.baseBackup(dir, "--write-recovery-conf")
	})
}

// Promote turns a standby into a primary. It first replays all the WAL that it
// has received, paused or not: see Server.Detach.
func (c *Cluster) Promote() error {
	_, err := run(c.Bin("pg_ctl"), "promote", "--wait", "--pgdata", c.Dir)
	return err
}

// Standby starts a streaming standby, with any further settings. DB.On names a
// database on it.
func (s *Server) Standby(t testing.TB, settings ...string) *Server {
	t.Helper()
	s.altered = true
	cluster, err := s.LaunchStandby(settings...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, cluster.Close()) })
	return &Server{Cluster: cluster, t: t, primary: s}
}

func (s *Server) maintenance() *DB { return newDB(s.t, s, "postgres", Superuser) }

// CatchUp waits until a standby has replayed all that its primary has committed.
func (s *Server) CatchUp() {
	s.t.Helper()
	// A commit that writes a message flushes all the WAL before it.
	lsn := s.primary.maintenance().Strings("SELECT pg_logical_emit_message(true, 'pgtest', '')")[0]
	s.maintenance().Await("SELECT pg_last_wal_replay_lsn() >= $1::text::pg_lsn", lsn)
}

// PauseReplay makes a standby stop applying the WAL that it goes on receiving.
func (s *Server) PauseReplay() {
	s.t.Helper()
	s.maintenance().Exec("SELECT pg_wal_replay_pause()")
	if s.Version >= 14 { // 13 cannot tell a pause from a request for one
		s.maintenance().Await("SELECT pg_get_wal_replay_pause_state() = 'paused'")
	}
}

// ResumeReplay undoes PauseReplay.
func (s *Server) ResumeReplay() {
	s.t.Helper()
	s.maintenance().Exec("SELECT pg_wal_replay_resume()")
}

// Detach makes a standby stop receiving WAL, so that promoting it loses
// whatever the primary commits from now on.
func (s *Server) Detach() {
	s.t.Helper()
	require.NoError(s.t, s.admin("ALTER SYSTEM SET primary_conninfo = ''", "SELECT pg_reload_conf()"))
	s.maintenance().Await("SELECT current_setting('primary_conninfo') = '' AND NOT EXISTS (SELECT FROM pg_stat_wal_receiver)")
}

// Promote turns a standby into a primary.
func (s *Server) Promote() {
	s.t.Helper()
	require.NoError(s.t, s.Cluster.Promote())
}

// Backup is a physical copy of a server. It holds no replication slots.
type Backup struct{ dir string }

// Backup copies the running server.
func (s *Server) Backup() Backup {
	s.t.Helper()
	dir, err := newFolder()
	require.NoError(s.t, err)
	s.t.Cleanup(func() { require.NoError(s.t, os.RemoveAll(dir)) })
	require.NoError(s.t, s.baseBackup(dir))
	return Backup{dir}
}

// Restore restarts the server from a backup, on the same port and timeline.
func (s *Server) Restore(backup Backup) {
	s.t.Helper()
	s.Stop(Immediate)
	require.NoError(s.t, os.RemoveAll(s.Dir))
	require.NoError(s.t, os.CopyFS(s.Dir, os.DirFS(backup.dir)))
	require.NoError(s.t, giveToServer(s.Dir))
	s.Start()
}

// SetNextXID restarts the server as if it had run transactions until nearly
// the given one, whose upper 32 bits are the epoch. Existing rows are frozen.
// The WAL is lost, so call it before any slot is made. The call itself then
// uses a dozen transactions or so.
func (s *Server) SetNextXID(next uint64) {
	s.t.Helper()
	const xidsPerSegment, segmentSize = 1 << 20, 256 << 10
	xid := strconv.FormatUint(next&(1<<32-1), 10)

	require.NoError(s.t, s.admin("ALTER DATABASE template0 ALLOW_CONNECTIONS true"))
	s.inEachDatabase("VACUUM FREEZE")
	s.Stop(Fast)
	_, err := run(s.Bin("pg_resetwal"), "-e", strconv.FormatUint(next>>32, 10), "-x", xid, "-u", xid, s.Dir)
	require.NoError(s.t, err)
	// The server expects the commit log to have a page for its next xid.
	segment := filepath.Join(s.Dir, "pg_xact", fmt.Sprintf("%04X", uint32(next)/xidsPerSegment))
	require.NoError(s.t, writeForServer(segment, make([]byte, segmentSize)))
	s.Start()

	// The old frozen xids would now look ancient or in the future, and set off wraparound protection.
	s.inEachDatabase("UPDATE pg_class SET relfrozenxid = '" + xid + "' WHERE relfrozenxid <> '0'")
	require.NoError(s.t, s.admin("UPDATE pg_database SET datfrozenxid = '"+xid+"', datallowconn = datname <> 'template0'"))
}

func (s *Server) inEachDatabase(sql string) {
	s.t.Helper()
	for _, name := range s.maintenance().Strings("SELECT datname FROM pg_database") {
		newDB(s.t, s, name, Superuser).Exec(sql)
	}
}
