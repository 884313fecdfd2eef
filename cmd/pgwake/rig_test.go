package main

import (
	"bytes"
	"context"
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
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/status"
	"github.com/pgwake/pgwake/tests/pgtest"
)

const patience = time.Minute

// binary is the built pgwake that the tests drive.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "pgwake-binary")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	defer pgtest.Shutdown()
	binary = filepath.Join(dir, "pgwake")
	if output, err := exec.Command("go", "build", "-ldflags", "-X main.version=1.2.3", "-o", binary, ".").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v: %s", err, output))
	}
	m.Run()
}

// shell runs pgwake in a directory of its own, with only the given variables.
type shell struct {
	*testing.T
	dir string
	env []string
}

func newShell(t *testing.T, env ...string) *shell {
	dir := t.TempDir()
	return &shell{t, dir, append(env, "HOME="+dir)}
}

// shop returns a database with three orders, and a shell whose source it is.
func shop(t *testing.T, settings ...string) (*pgtest.DB, *shell) {
	t.Parallel()
	db := pgtest.New(t, settings...).Database(t)
	db.Exec("create table orders (id int primary key, item text); insert into orders values (1, 'tea'), (2, 'jam'), (3, 'rye')")
	return db, newShell(t, "PGWAKE_SOURCE="+db.URL)
}

// output is a buffer that may be read while a process writes to it.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

type process struct {
	*testing.T
	*exec.Cmd
	stdout, stderr output
}

func (s *shell) command(args ...string) *process {
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	s.Cleanup(cancel)
	p := &process{T: s.T, Cmd: exec.CommandContext(ctx, binary, args...)}
	p.Dir, p.Env, p.Stdout, p.Stderr = s.dir, s.env, &p.stdout, &p.stderr
	return p
}

func (p *process) start() *process {
	require.NoError(p, p.Start())
	p.Cleanup(func() { _ = p.Wait() }) // the test's context has killed it, if it was still running
	return p
}

func (p *process) exits(code int) *process {
	p.Helper()
	_ = p.Wait() // the status is checked below
	require.Equal(p, code, p.ProcessState.ExitCode(), "%v: %s%s", p.Args[1:], &p.stdout, &p.stderr)
	return p
}

func (p *process) stop(signal os.Signal) *process {
	p.Helper()
	require.NoError(p, p.Process.Signal(signal))
	return p.exits(0)
}

// await waits for a pattern in a process's output, and returns the match.
func (p *process) await(in *output, pattern string) string {
	p.Helper()
	wanted := regexp.MustCompile(pattern)
	require.Eventually(p, func() bool { return wanted.MatchString(in.String()) }, patience/2, 10*time.Millisecond, "%s in: %s%s", pattern, &p.stdout, &p.stderr)
	return wanted.FindString(in.String())
}

func (s *shell) run(code int, args ...string) *process {
	s.Helper()
	return s.command(args...).start().exits(code)
}

// fails runs a command that must print nothing but one line of error.
func (s *shell) fails(code int, want string, args ...string) *process {
	s.Helper()
	p := s.run(code, args...)
	require.Empty(s, p.stdout.String())
	require.Regexp(s, `^pgwake: [^\n]+\n$`, p.stderr.String())
	require.Contains(s, p.stderr.String(), want)
	return p
}

func (s *shell) status(args ...string) (report status.Report) {
	s.Helper()
	require.NoError(s, json.Unmarshal([]byte(s.run(0, append(args, "status", "--json")...).stdout.String()), &report))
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
