package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/status"
	"github.com/pgwake/pgwake/tests/pgtest"
	"github.com/pgwake/pgwake/tests/program"
	"github.com/pgwake/pgwake/tests/rig"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// shell runs pgwake in a folder of its own, with the given variables.
type shell struct {
	*testing.T
	dir string
	env []string
}

func newShell(t *testing.T, env ...string) *shell {
	return &shell{T: t, dir: t.TempDir(), env: env}
}

// shop returns a database with three orders, and a shell whose source it is.
func shop(t *testing.T, settings ...string) (*pgtest.DB, *shell) {
	t.Parallel()
	db := pgtest.New(t, settings...).Database(t)
	db.Exec("create table orders (id int primary key, item text); insert into orders values (1, 'tea'), (2, 'jam'), (3, 'rye')")
	return db, newShell(t, "PGWAKE_SOURCE="+db.URL)
}

func (s *shell) command(args ...string) *exec.Cmd {
	return program.Shell{Binary: rig.Binary(s), Dir: s.dir, Env: s.env}.Command(args...)
}

func (s *shell) start(args ...string) *rig.Process {
	s.Helper()
	return rig.Start(s, s.command(args...))
}

func (s *shell) run(code int, args ...string) rig.Result {
	s.Helper()
	return s.start(args...).Exits(code)
}

// await waits for a pattern in a process's Stdout or Log, and returns the match.
func (s *shell) await(output func() string, pattern string) string {
	s.Helper()
	wanted := regexp.MustCompile(pattern)
	rig.Until(s, pattern, func() bool { return wanted.MatchString(output()) })
	return wanted.FindString(output())
}

// fails runs a command that must print nothing but one line of error.
func (s *shell) fails(code int, want string, args ...string) rig.Result {
	s.Helper()
	result := s.run(code, args...)
	require.Empty(s, result.Stdout)
	require.Regexp(s, `^pgwake: [^\n]+\n$`, result.Stderr)
	require.Contains(s, result.Stderr, want)
	return result
}

func (s *shell) status(args ...string) (report status.Report) {
	s.Helper()
	require.NoError(s, json.Unmarshal([]byte(s.run(0, append(args, "status", "--json")...).Stdout), &report))
	return report
}

func (s *shell) read(name string) string {
	data, err := os.ReadFile(filepath.Join(s.dir, name))
	require.NoError(s, err)
	return string(data)
}

func (s *shell) get(url string) (code int, body string) {
	request, err := http.NewRequestWithContext(s.Context(), http.MethodGet, url, nil)
	require.NoError(s, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(s, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	require.NoError(s, err)
	return response.StatusCode, string(data)
}

// changes returns "op id" for each row event in JSON lines, sorted.
func changes(t *testing.T, lines string) (found []string) {
	for line := range strings.Lines(lines) {
		var event struct {
			Op  string
			Key *struct{ ID int }
		}
		require.NoError(t, json.Unmarshal([]byte(line), &event), line)
		if event.Key != nil {
			found = append(found, fmt.Sprint(event.Op, " ", event.Key.ID))
		}
	}
	slices.Sort(found)
	return found
}
