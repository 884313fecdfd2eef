package pgtest

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

const ids = "SELECT id FROM t ORDER BY id"

func seeded(t *testing.T) (*Server, *DB) {
	s := New(t)
	db := s.Database(t)
	db.Exec("CREATE TABLE t (id int); INSERT INTO t VALUES (1)")
	return s, db
}

func TestKilledProcessLeavesNothing(t *testing.T) {
	if os.Getenv("PGTEST_VICTIM") != "" {
		s := New(t)
		fmt.Println(s.Addr(), s.PgBouncer(t), workspace.dir)
		time.Sleep(timeout)
	}
	victim := exec.Command(os.Args[0], "-test.run", t.Name())
	victim.Env = append(os.Environ(), "PGTEST_VICTIM=1")
	stdout, err := victim.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, victim.Start())
	line, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	left := strings.Fields(line)
	require.DirExists(t, left[2])

	require.NoError(t, victim.Process.Kill())
	require.Error(t, victim.Wait())
	require.NoError(t, await("the folder to go", func() (bool, error) { return !exists(left[2]), nil }))
	for _, addr := range left[:2] {
		_, err := net.Dial("tcp", addr)
		require.Error(t, err)
	}
}

func TestCrashRestartAndRestore(t *testing.T) {
	s, db := seeded(t)
	backup := s.Backup()
	db.Exec("INSERT INTO t VALUES (2)")
	s.Crash()
	require.Contains(t, s.Log(), "automatic recovery")
	s.Restart("wal_level=replica")
	require.Equal(t, []string{"replica"}, db.Strings("SHOW wal_level"))
	require.Equal(t, []string{"1", "2"}, db.Strings(ids))
	s.Restore(backup)
	require.Equal(t, []string{"1"}, db.Strings(ids))
}

func TestLaggingStandbyIsPromoted(t *testing.T) {
	s, db := seeded(t)
	standby := s.Standby(t)
	copied := db.On(standby)
	standby.CatchUp()
	standby.PauseReplay()
	db.Exec("INSERT INTO t VALUES (2)")
	require.Equal(t, []string{"1"}, copied.Strings(ids))
	standby.ResumeReplay()
	standby.CatchUp()
	standby.Detach()
	db.Exec("INSERT INTO t VALUES (3)")
	standby.Promote()
	copied.Exec("INSERT INTO t VALUES (4)")
	require.Equal(t, []string{"1", "2", "4"}, copied.Strings(ids))
}

func TestEpochTurns(t *testing.T) {
	s, db := seeded(t)
	s.SetNextXID(1<<32 - 50)
	require.Equal(t, []string{"0"}, db.Strings("SELECT txid_current() >> 32"))
	db.Exec("DO $$ BEGIN FOR i IN 2..100 LOOP INSERT INTO t VALUES (i); COMMIT; END LOOP; END $$")
	db.Admin("VACUUM")
	require.Equal(t, []string{"1"}, db.Strings("SELECT txid_current() >> 32"))
	require.Len(t, db.Strings(ids), 100)
}

func TestEncoding(t *testing.T) {
	db := New(t).Database(t, "ENCODING 'LATIN1'")
	require.Equal(t, []string{"1"}, db.Strings("SELECT octet_length('é')"))
}

func TestTLSAndSCRAM(t *testing.T) {
	s, db := seeded(t)
	certificate := s.RequireTLS()
	open := func(url string) error { return withConn(url, func(context.Context, *pgx.Conn) error { return nil }) }
	require.NoError(t, open(db.URL+"?sslmode=verify-full&sslrootcert="+certificate))
	require.ErrorContains(t, open(db.URL+"?sslmode=disable"), "28000")
	require.ErrorContains(t, open(strings.Replace(db.URL, Password, "wrong", 1)), "28P01")
	require.Equal(t, []string{"1"}, db.As(Superuser).Strings(ids))
}

func TestPgBouncerSharesConnections(t *testing.T) {
	s, db := seeded(t)
	db.URL = db.Via(s.PgBouncer(t, "default_pool_size=1"))
	var first, second int
	require.NoError(t, db.Connect().QueryRow(t.Context(), "SELECT pg_backend_pid()").Scan(&first))
	require.NoError(t, db.Connect().QueryRow(t.Context(), "SELECT pg_backend_pid()").Scan(&second))
	require.Equal(t, first, second)
}

func TestProxy(t *testing.T) {
	s, db := seeded(t)
	proxy := NewProxy(t, s.Addr())
	db.URL = db.Via(proxy.Addr())

	conn := db.Connect()
	proxy.SetLatency(50 * time.Millisecond)
	began := time.Now()
	require.NoError(t, conn.Ping(t.Context()))
	require.GreaterOrEqual(t, time.Since(began), 50*time.Millisecond)
	proxy.SetLatency(0)
	proxy.Cut()
	require.Error(t, conn.Ping(t.Context()))

	db.Strings("SELECT repeat('x', 1000000)")
	_, received := proxy.Bytes()
	require.InDelta(t, 1000000, received, 5000)

	conn = db.Connect()
	proxy.Silence()
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, conn.Ping(brief), context.DeadlineExceeded)

	proxy.CutAfter("INSERT")
	require.Error(t, db.Try("INSERT INTO t VALUES (2)"))
	db.Await("SELECT count(*) = 2 FROM t")

	proxy.Retarget("")
	require.Error(t, db.Try("SELECT"))
	proxy.Retarget(s.Addr())
	require.NoError(t, db.Try("SELECT"))
}
