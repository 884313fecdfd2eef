package rig

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/tests/program"
)

// Binary returns the path of the built pgwake.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := program.Build()
	require.NoError(t, err)
	return path
}

// Result is how a command ended.
type Result struct {
	Status         int
	Stdout, Stderr string
}

// Process is a command that a test has started. It is ended with the test, which
// fails if the race detector has reported anything in it.
type Process struct {
	*program.Process
	t testing.TB
}

// Start starts a command.
func Start(t testing.TB, command *exec.Cmd) *Process {
	t.Helper()
	process, err := program.Start(command)
	require.NoError(t, err)
	return adopt(t, process)
}

// StartPiped starts a command whose stdout is a pipe.
func StartPiped(t testing.TB, command *exec.Cmd) (*Process, io.ReadCloser) {
	t.Helper()
	process, stdout, err := program.StartPiped(command)
	require.NoError(t, err)
	p := adopt(t, process)
	t.Cleanup(func() { stdout.Close() })
	return p, stdout
}

func adopt(t testing.TB, process *program.Process) *Process {
	t.Cleanup(func() {
		process.Close()
		assert.NoError(t, program.CheckRaces(process.Log()), "%s", process)
		// Tests poll the status, so its logs would bury the others.
		if t.Failed() && !strings.HasPrefix(process.String(), "pgwake status") {
			t.Logf("%s:\n%s", process, process.Log())
		}
	})
	return &Process{Process: process, t: t}
}

// AwaitLog waits until stderr has some text.
func (p *Process) AwaitLog(text string) {
	p.t.Helper()
	Until(p.t, "the log to say "+text, func() bool { return strings.Contains(p.Log(), text) })
}

// Wait waits for the process to end, with any status.
func (p *Process) Wait() Result {
	p.t.Helper()
	if !p.EndsWithin(2 * Timeout) {
		p.Abort()
		require.FailNow(p.t, "the process did not end", "%s", p)
	}
	return Result{Status: p.State().ExitCode(), Stdout: p.Stdout(), Stderr: p.Log()}
}

// Exits waits for the process to end with this status.
func (p *Process) Exits(status int) Result {
	p.t.Helper()
	result := p.Wait()
	require.Equal(p.t, status, result.Status, "%s:\n%s%s", p, result.Stdout, result.Stderr)
	return result
}

// Stop sends SIGTERM, which must end the process with status 0.
func (p *Process) Stop() Result {
	p.t.Helper()
	return p.StopBy(syscall.SIGTERM)
}

// StopBy is Stop with another signal.
func (p *Process) StopBy(signal os.Signal) Result {
	p.t.Helper()
	require.NoError(p.t, p.Signal(signal), p.Log())
	return p.Exits(0)
}
