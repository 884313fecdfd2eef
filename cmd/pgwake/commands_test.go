package main

import (
	"bufio"
	"encoding/json"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/status"
	"github.com/pgwake/pgwake/tests/pgtest"
	"github.com/pgwake/pgwake/tests/rig"
)

var threeOrders = []string{"snapshot 1", "snapshot 2", "snapshot 3"}

func TestDetectAndInit(t *testing.T) {
	db, s := shop(t, "wal_level=replica")
	require.Contains(t, s.run(0, "detect").Stdout, "wal_level")
	require.Contains(t, s.run(0, "detect", "--sql").Stdout, "wal_level")
	var report map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(s.run(0, "detect", "--json").Stdout), &report))
	require.JSONEq(t, `"trigger"`, string(report["mode"]))
	require.JSONEq(t, `"xmin"`, string(report["scheduled_mode"]))
	s.fails(exitFailed, "orders", "detect", "--table", "ordres")
	require.NoDirExists(t, filepath.Join(s.dir, "pgwake-state"))

	s = newShell(t)
	s.run(0, "init", "--source", db.URL, "--sink", "file:events.jsonl")
	require.Contains(t, s.read("pgwake.toml"), "#   public.orders\n")
	s.fails(exitFailed, "--force", "init", "--source", db.URL)
	s.run(0, "sync")
	require.Equal(t, threeOrders, changes(t, s.read("events.jsonl")))
}

func TestSyncReports(t *testing.T) {
	db, s := shop(t)
	pings := make(chan string, 9)
	monitor := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { pings <- r.URL.Path }))
	defer monitor.Close()
	s.env = append(s.env, "PGWAKE_METRICS_FILE=pgwake.prom", "PGWAKE_PING_URL="+monitor.URL+"/nightly")

	require.Equal(t, threeOrders, changes(t, s.run(0, "sync").Stdout))
	db.Exec("insert into orders values (4, 'ale'), (5, 'oil'); update orders set item = 'fig' where id = 1; delete from orders where id = 2")
	require.Regexp(t, `synced in xmin mode: 2 inserted, 1 updated, 1 deleted in [\d.]+m?s\n$`, s.run(0, "sync").Stderr)
	require.Contains(t, s.read("pgwake.prom"), `pgwake_sync_success{stream="default"} 1`)
	require.Contains(t, s.read("pgwake.prom"), `pgwake_rows{stream="default"} 4`)
	require.Equal(t, []string{"/nightly", "/nightly"}, []string{<-pings, <-pings})
	require.Equal(t, status.OK, s.status().Health)

	db.Server.Stop(pgtest.Fast)
	s.run(exitFailed, "sync")
	require.Contains(t, s.read("pgwake.prom"), `pgwake_sync_success{stream="default"} 0`)
	require.Equal(t, "/nightly/fail", <-pings)
	require.Contains(t, s.run(0, "status").Stdout, "the source was not checked")
	s.env = nil
	require.Contains(t, s.run(0, "status").Stdout, "not checked: give --source")
}

// Each command must do the same through the socket as on a stopped stream.
func TestCommandsOnAStream(t *testing.T) {
	for _, running := range []bool{true, false} {
		t.Run("running="+strconv.FormatBool(running), func(t *testing.T) {
			db, s := shop(t)
			replica := db.Server.Database(t)
			// This is too long for a socket's address.
			state := "PGWAKE_STATE=" + filepath.Join(s.dir, strings.Repeat("deep/", 30))
			s.env = append(s.env, state, "PGWAKE_INTERVAL=50ms")
			s.run(0, "sync", "--sink", "old=file:old.jsonl", "--sink", "replica="+replica.URL)
			s.env = append(s.env, "PGWAKE_SINK=replica="+replica.URL)
			var runner *rig.Process
			if running {
				runner = s.start("run", "--listen", "0")
				s.await(runner.Log, "serving")
				s.fails(exitFailed, strconv.Itoa(runner.PID()), "sync")
				s.fails(exitFailed, strconv.Itoa(runner.PID()), "teardown", "--yes")
				// The running stream has the source and the sink, and another directory.
				s = newShell(t, state)
			}

			s.run(0, "migrate", "--to", "trigger")
			report := s.status()
			require.Equal(t, event.Trigger, report.Mode)
			require.True(t, report.Pinned)
			require.Equal(t, running, report.Running)
			require.NotNil(t, report.Probe.QueueBytes)
			s.fails(exitFailed, "other", "status", "--name", "other")

			s.run(0, "backfill", "--table", "orders", "--where", "id = 2")
			require.Contains(t, s.run(exitFailed, "backfill", "--table", "ordérs").Stderr, "ordérs")
			from := strconv.FormatUint(report.Position.Seq+1, 10)
			require.Equal(t, []string{"snapshot 2"}, changes(t, s.run(0, "replay", "--from", from).Stdout))
			s.run(0, "replay", "--from", from, "--sink", "file:again.jsonl")
			require.Equal(t, []string{"snapshot 2"}, changes(t, s.read("again.jsonl")))

			s.run(0, "verify")
			replica.Exec("update orders set item = 'wrong' where id = 3")
			require.Contains(t, s.run(exitFailed, "verify", "--sink", "replica").Stdout, "orders")
			require.True(t, json.Valid([]byte(s.run(exitFailed, "verify", "--json").Stdout)))
			require.Contains(t, s.run(0, "verify", "--repair").Stdout, "Repaired")
			require.Equal(t, []string{"rye"}, replica.Strings("select item from orders where id = 3"))

			s.run(0, "forget", "old")
			require.Len(t, s.status().Sinks, 1)
			s.fails(exitFailed, "old", "forget", "old")

			if running {
				// The socket of a killed process is in nobody's way.
				runner.Kill()
				runner.Exits(-1)
				require.False(t, s.status().Running)
				s.run(0, "migrate", "--to", "auto", "--source", db.URL)
			}
			s.run(exitFailed, "teardown", "--source", db.URL)
			require.Equal(t, []string{"true"}, db.Strings("select (count(*) > 0)::text from pg_namespace where nspname like 'pgwake%'"))
			teardown := s.command("teardown", "--source", db.URL)
			teardown.Stdin = strings.NewReader("y\n")
			require.Contains(t, rig.Start(t, teardown).Exits(0).Stdout, "removed")
			require.Empty(t, db.Strings("select nspname::text from pg_namespace where nspname like 'pgwake%'"))
		})
	}
}

func TestVerifyNeedsNoStateFolder(t *testing.T) {
	db, s := shop(t)
	replica := db.Server.Database(t)
	s.env = append(s.env, "PGWAKE_SINK="+replica.URL, "PGWAKE_FILTER=orders:id > 1", "PGWAKE_EXCLUDE_COLUMN=orders.note")
	db.Exec("alter table orders add note text")
	require.Contains(t, s.run(exitFailed, "verify").Stderr, "holds nothing")
	s.run(0, "sync", "--state", t.TempDir())
	s.run(0, "verify")

	replica.Exec("update orders set item = 'wrong' where id = 3")
	require.Contains(t, s.run(exitFailed, "verify").Stdout, "id=3")
	s.fails(exitFailed, "adopts the replica", "verify", "--repair")
	require.Equal(t, []string{"wrong"}, replica.Strings("select item from orders where id = 3"))
	require.NoDirExists(t, filepath.Join(s.dir, "pgwake-state"))

	db.Exec("alter table orders add price int")
	require.Contains(t, s.run(exitFailed, "verify").Stderr, "other columns")
	db.Exec("create table a_new_table ()")
	db.Exec("alter table orders drop price")
	require.Contains(t, s.run(exitFailed, "verify").Stderr, "no copy of public.a_new_table")
}

func TestRunServesAndStopsOnSignals(t *testing.T) {
	db, s := shop(t)
	for id, signal := range []os.Signal{syscall.SIGINT, syscall.SIGTERM} {
		runner := s.start("run", "--listen", "0", "--tail", "--log-format", "json")
		url := s.await(runner.Log, `http://127\.0\.0\.1:\d+/`)
		require.Eventually(t, func() bool {
			code, _ := s.get(url + "readyz")
			_, page := s.get(url + "status.json")
			return code == http.StatusOK && strings.Contains(page, `"modes":[`) && strings.Contains(page, "retained_bytes")
		}, rig.Timeout, 20*time.Millisecond)
		db.Exec("insert into orders values ($1, 'saffron')", 10+id)
		s.await(runner.Stdout, `"id":1`+strconv.Itoa(id)+`,"item":"saffron"`)
		_, page := s.get(url + "status.json")
		require.NotContains(t, page, "saffron")

		for line := range strings.Lines(runner.StopBy(signal).Stderr) {
			require.True(t, json.Valid([]byte(line)), line)
		}
		require.NoFileExists(t, filepath.Join(s.dir, "pgwake-state", "control.sock"))
	}
	require.Equal(t, status.SlotUnbounded, s.status().Hazards[0].Kind)
}

func TestScheduledRunLetsTheSourceSleep(t *testing.T) {
	db, s := shop(t)
	proxy := pgtest.NewProxy(t, db.Server.Addr())
	runner := s.start("run", "--source", db.Via(proxy.Addr()), "--schedule", "@every 1s", "--sink", "file:events.jsonl")
	s.await(runner.Log, `(?s)synced.*synced`)
	runner.Stop()

	runner = s.start("run", "--source", db.Via(proxy.Addr()), "--schedule", "@every 1h", "--state", "hourly", "--listen", "0", "--metrics-file", "done")
	url := s.await(runner.Log, `http://127\.0\.0\.1:\d+/`)
	require.Eventually(t, func() bool {
		_, err := os.Stat(filepath.Join(s.dir, "done"))
		return err == nil
	}, rig.Timeout, 10*time.Millisecond)
	db.Await("select count(*) = 0 from pg_stat_activity where application_name like 'pgwake%'")
	before, _ := proxy.Bytes()
	for _, path := range []string{"metrics", "readyz", "status.json"} {
		code, body := s.get(url + path)
		require.Equal(t, http.StatusOK, code, body)
	}
	after, _ := proxy.Bytes()
	require.Equal(t, before, after)
	require.WithinDuration(t, time.Now().Add(time.Hour), s.status("--state", "hourly").NextRun, time.Minute)
	runner.Stop()
}

func TestClosedPipeEndsQuietly(t *testing.T) {
	db, s := shop(t)
	db.Exec("insert into orders select i, 'salt' from generate_series(4, 5000) i")
	for _, args := range [][]string{{"sync"}, {"run"}, {"replay", "--from", "1"}} {
		p, pipe := rig.StartPiped(t, s.command(args...))
		_, err := bufio.NewReader(pipe).ReadString('\n')
		require.NoError(t, err)
		require.NoError(t, pipe.Close())
		require.NotContains(t, p.Exits(0).Stderr, "broken pipe")
	}
	require.Contains(t, changes(t, s.run(0, "sync").Stdout), "snapshot 5000")
}

func TestSignalEndsARunWhoseReaderIsStuck(t *testing.T) {
	db, s := shop(t)
	db.Exec("insert into orders select i, 'salt' from generate_series(4, 5000) i")
	p, pipe := rig.StartPiped(t, s.command("run"))
	for lines := bufio.NewScanner(pipe); !strings.Contains(lines.Text(), "salt"); {
		require.True(t, lines.Scan())
	}
	p.Stop()
	require.Contains(t, changes(t, s.run(0, "sync").Stdout), "snapshot 5000")
}

func TestNoSecretIsShownOrStored(t *testing.T) {
	db, _ := shop(t)
	replica := db.Server.Database(t)
	db.Server.RequireTLS()
	withPassword := func(db *pgtest.DB, password string) string {
		return "postgres://" + db.Role + ":" + password + "@" + db.Server.Addr() + "/" + db.Name
	}
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	defer hook.Close()
	hookURL := strings.Replace(hook.URL, "//", "//u:hunter2@", 1) + "/in?key=hunter2"
	const webhookSecret = "aHVudGVyMmh1bnRlcjJodW50ZXIyaHVudGVyMg"
	s := newShell(t, "PGWAKE_SOURCE="+withPassword(db, pgtest.Password), "PGWAKE_LOG_LEVEL=debug", "PGWAKE_HASH=orders.item",
		"PGWAKE_SINK="+withPassword(replica, pgtest.Password)+"\n"+hookURL+"#header.Authorization=hunter2",
		"PGWAKE_MASK_KEY=hunter2-hunter2-hunter2", "PGWAKE_WEBHOOK_SECRET=whsec_"+webhookSecret+"==", "PGWAKE_TAIL_TOKEN=hunter2",
		"PGWAKE_METRICS_FILE=pgwake.prom", "PGWAKE_RETRY_FOR=100ms")
	clean := func(what, text string) {
		for _, secret := range []string{pgtest.Password, "hunter2", webhookSecret} {
			require.NotContains(t, text, secret, what)
		}
	}
	check := func(result rig.Result) { clean("a command's output", result.Stdout+result.Stderr) }

	for _, source := range []string{withPassword(db, "hunter2"), withPassword(db, "hunter2") + "?sslmode=maybe",
		withPassword(db, "hun/ter%zz hunter2"), "password='hunter2", "password=x hunter2 port=none", "mysql://u:hunter2@db/d"} {
		for _, command := range []string{"detect", "sync", "teardown"} {
			check(s.run(exitFailed, command, "--source", source))
		}
	}
	check(s.run(0, "detect", "--json"))
	check(s.run(exitFailed, "sync", "--ping-url", hookURL))
	runner := s.start("run", "--listen", "0", "--tail")
	url := s.await(runner.Log, `http://127\.0\.0\.1:\d+/`)
	s.await(runner.Log, "503")
	for _, path := range []string{"metrics", "readyz", "status.json", "tail"} {
		_, body := s.get(url + path)
		clean(path, body)
	}
	check(s.run(0, "status", "--json"))
	check(s.run(0, "verify"))
	check(runner.Stop())
	check(s.run(0, "status"))
	check(s.run(0, "init", "--sink", withPassword(replica, pgtest.Password)))

	require.NoError(t, fs.WalkDir(os.DirFS(s.dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			clean(path, s.read(path))
		}
		return err
	}))
}
