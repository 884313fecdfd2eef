package capture_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/store"
	"github.com/pgwake/pgwake/tests/pgtest"
	"github.com/pgwake/pgwake/tests/rig"
)

func TestSignalsEndARunCleanly(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		r.Seed(createT)
		for id, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
			run := r.Run()
			r.Exec("insert into t values ($1)", id)
			require.Equal(t, numbered("insert t %d", id, id), r.AwaitEvents(1).Brief())
			require.NoError(t, run.Signal(signal))
			result := run.Wait()
			require.Zero(t, result.Status)
			require.NotContains(t, result.Stderr, "ERROR")
		}
		r.SyncWant()
	})
}

// requireRefusal requires a failure whose last line has these words, and no other complaint.
func requireRefusal(t *testing.T, result rig.Result, words ...string) {
	t.Helper()
	require.NotZero(t, result.Status, result.Stderr)
	var complaints []string
	for line := range strings.Lines(result.Stderr) {
		if !strings.Contains(line, " INFO ") && !strings.Contains(line, " WARN slot ") {
			complaints = append(complaints, line)
		}
	}
	require.Len(t, complaints, 1)
	for _, word := range words {
		require.Contains(t, complaints[0], word)
	}
	require.NotContains(t, result.Stderr, pgtest.Password)
}

func TestBadInputGetsOneClearLine(t *testing.T) {
	t.Parallel()
	r := rig.New(t, pgtest.New(t).Database(t), "")
	r.Exec("create table orders (id int primary key); insert into orders values (1)")
	stranger := r.NewRole()
	outage := pgtest.NewProxy(t, "")
	require.NoError(t, os.WriteFile(filepath.Join(r.Dir, "plain"), nil, 0o600))
	for _, c := range []struct{ flags, words []string }{
		{[]string{"--source", "postgres://u:" + pgtest.Password + "@127.0.0.1:port/db"}, []string{"postgres://"}},
		{[]string{"--source", r.Via(outage.Addr())}, []string{"cannot connect", "check the host"}},
		{[]string{"--source", r.URL + "x"}, []string{"does not exist", "check the database name"}},
		{[]string{"--source", stranger.URL}, []string{"may not read public.orders", "GRANT SELECT"}},
		{[]string{"--table", "ordres"}, []string{"ordres", "orders"}},
		{[]string{"--exclude-table", "ordres"}, []string{"ordres", "orders"}},
		{[]string{"--mode", "magic"}, []string{"magic", "xmin"}},
		{[]string{"--state", "plain"}, []string{"plain", "--state"}},
	} {
		for _, command := range []string{"sync", "run"} {
			requireRefusal(t, r.Pgwake(r.Capture(command, c.flags...)...), c.words...)
		}
	}
	r.Exec("grant select on orders to " + stranger.Role)
	requireRefusal(t, r.Pgwake("sync", "--source", stranger.URL, "--mode", "logical"), "REPLICATION")
	requireRefusal(t, r.Pgwake("sync", "--source", stranger.URL, "--mode", "trigger"), "CREATE SCHEMA")
	r.SyncWant("snapshot orders 1")
}

func TestWrongPassword(t *testing.T) {
	t.Parallel()
	server := pgtest.New(t)
	server.RequireTLS()
	r := rig.New(t, server.Database(t), "")
	requireRefusal(t, r.Pgwake("run", "--source", strings.Replace(r.URL, pgtest.Password, pgtest.Password+"x", 1)), "password authentication failed", "check the password")
}

func TestStateFolderInUseOrFromANewerVersion(t *testing.T) {
	rig.In(t, []event.Mode{event.Xmin}, func(t *testing.T, r *rig.Rig) {
		r.Exec(createT + "insert into t values (1)")
		run := r.Run()
		r.AwaitEvents(1)
		for _, command := range []string{"sync", "run"} {
			result := r.Pgwake(r.Capture(command)...)
			requireRefusal(t, result, numbered("%d", run.PID(), run.PID())...)
			require.Equal(t, 1, result.Status)
		}
		run.Stop()

		setFormat := func(format string) {
			locks, err := filepath.Glob(filepath.Join(r.State(), "*", "LOCK"))
			require.NoError(t, err)
			require.Len(t, locks, 1)
			db, err := pebble.Open(filepath.Dir(locks[0]), &pebble.Options{})
			require.NoError(t, err)
			require.NoError(t, db.Set([]byte("v"), []byte(format), pebble.Sync))
			require.NoError(t, db.Close())
		}
		setFormat(fmt.Sprint(store.Format + 1))
		r.Exec("insert into t values (2)")
		requireRefusal(t, r.Pgwake(r.Capture("sync")...), "newer pgwake", "upgrade")
		setFormat(fmt.Sprint(store.Format))
		r.SyncWant("insert t 2")
	})
}

// A limit on the size of files makes writes fail as a full disk does, and needs no privilege.
func TestWritesThatFailLoseNothing(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		r.Seed(createT)
		r.Exec("insert into t select n, (select string_agg(md5(n || '/' || m), '') from generate_series(1, 30) m) from generate_series(1, 500) n")
		limited := r.Shell().Script(`ulimit -f 128 && exec "$0" "$@"`, r.Capture("sync", "--retry-for", "1ms")...)
		result := rig.Start(t, limited).Wait()
		// The limit also stops a binary that counts coverage from writing its own files.
		result.Stderr = regexp.MustCompile(`(?m)^error: coverage .*\n+`).ReplaceAllString(result.Stderr, "")
		requireRefusal(t, result, "nothing is lost")
		r.SyncWant(numbered("insert t %d", 1, 500)...)
	})
}
