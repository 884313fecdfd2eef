package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/tests/program"
)

// nowhere returns a shell whose source is a socket folder with no server in it.
func nowhere(t *testing.T) *shell {
	t.Parallel()
	return newShell(t, "PGHOST="+t.TempDir())
}

func TestWrongUsage(t *testing.T) {
	s := nowhere(t)
	for line, want := range map[string]string{
		"":                                         "give a command",
		"snyc":                                     "did you mean sync?",
		"sync --tabel a":                           "did you mean --table?",
		"sync --source":                            "needs an argument",
		"sync orders":                              "takes no arguments",
		"sync postgres://u:hunter2@db/d":           "goes after --source",
		"postgres://u:hunter2@db/d":                "goes after --source",
		"sync -source=postgres://u:hunter2@db/d":   "unknown shorthand",
		"sync --mode postgres://u:hunter2@db/d":    "not one of auto, logical, trigger, xmin",
		"sync --schedule @daily":                   "unknown flag: --schedule",
		"sync --max-wal lots":                      "--max-wal",
		"sync --sink ftp://u:hunter2@host/x":       "ftp",
		"sync --sink file:a#rotat=1":               "rotat",
		"sync --sink file:a --sink file:a":         "two sinks",
		"sync --tiles many":                        "many",
		"sync --hash users.email":                  "PGWAKE_MASK_KEY",
		"sync --table a.b.c.d":                     "--table",
		"sync --config missing.toml":               "there is no file",
		"run --schedule CRON_TZ=UTC":               "names no time",
		"run --listen everywhere":                  "not a port",
		"run --tail":                               "--listen",
		"run --tail --listen 0.0.0.0:0":            "PGWAKE_TAIL_TOKEN",
		"detect --json --sql":                      "not both",
		"migrate":                                  "needs --to",
		"migrate --to wal":                         "not one of",
		"backfill":                                 "needs --table",
		"replay":                                   "needs --from",
		"replay --from yesterday":                  "needs --from",
		"replay --from 1 --sink nobody":            "no configured sink",
		"verify --sink file:a":                     "one Postgres sink",
		"forget":                                   "accepts 1 arg",
		"completion csh":                           "bash",
		"sync --ping-url mailto:hunter2@localhost": "not an http",
	} {
		t.Run(line, func(t *testing.T) {
			s := &shell{t, s.dir, s.env}
			require.NotContains(t, s.fails(exitUsage, want, strings.Fields(line)...).Stderr, "hunter2")
			require.NoDirExists(t, filepath.Join(s.dir, "pgwake-state"))
		})
	}
	require.NoError(t, os.WriteFile(filepath.Join(s.dir, "pgwake.toml"), []byte("\nsorce = 'x'"), 0o600))
	s.fails(exitUsage, `pgwake.toml:2: unknown key "sorce"; did you mean "source"?`, "status")
}

func TestFailures(t *testing.T) {
	s := nowhere(t)
	for _, line := range []string{"status", "migrate --to xmin", "backfill --table a", "replay --from 1", "forget a"} {
		s.fails(exitFailed, "there is no stream in ./pgwake-state", strings.Fields(line)...)
	}
	require.NoDirExists(t, filepath.Join(s.dir, "pgwake-state"))
	for _, line := range []string{"detect", "init", "teardown --yes", "sync"} {
		s.fails(exitFailed, "connect", strings.Fields(line)...)
	}
	require.Regexp(t, `^\{"level":"error","time":"[^"]+","msg":".+"\}\n$`, s.run(exitFailed, "detect", "--log-format", "json").Stderr)
}

func TestHelp(t *testing.T) {
	s := nowhere(t)
	require.Equal(t, "pgwake "+program.Version+"\n", s.run(0, "--version").Stdout)
	require.Contains(t, s.run(0, "completion", "bash").Stdout, "complete ")
	require.Contains(t, s.run(0, "__complete", "sync", "--mode", "").Stdout, "trigger\n")
	for _, command := range new(app).root().Commands() {
		if command.Name() == "completion" {
			continue
		}
		help := s.run(0, command.Name(), "--help").Stdout
		for _, want := range []string{"Examples:\n  pgwake " + command.Name(), "--source URL", "--state DIR", "--config FILE"} {
			require.Contains(t, help, want)
		}
	}
}
