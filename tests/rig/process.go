package rig

import (
	"bytes"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Result is how a command ended.
type Result struct {
	Status         int
	Stdout, Stderr string
}

// Process is a started command.
type Process struct {
	t              *testing.T
	command        *exec.Cmd
	stdout, stderr output
	ended          chan struct{}
}

type output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

// Start starts a command, which is killed when the test ends.
func (r *Rig) Start(args ...string) *Process {
	r.T.Helper()
	return r.Watch(r.Command(args...))
}

// Watch is Start for a command that the caller has prepared.
func (r *Rig) Watch(command *exec.Cmd) *Process {
	r.T.Helper()
	args := command.Args[1:]
	p := &Process{t: r.T, command: command, ended: make(chan struct{})}
	p.command.Stdout, p.command.Stderr = &p.stdout, &p.stderr
	require.NoError(r.T, p.command.Start())
	go func() {
		_ = p.command.Wait() // the status is in ProcessState
		close(p.ended)
	}()
	r.T.Cleanup(func() {
		if p.Kill(); r.T.Failed() && args[0] != "status" {
			r.T.Logf("pgwake %s:\n%s", strings.Join(args, " "), p.Log())
		}
	})
	return p
}

// PID is the process's id.
func (p *Process) PID() int { return p.command.Process.Pid }

// Log is what it has written to stderr so far.
func (p *Process) Log() string { return p.stderr.String() }

// AwaitLog waits until stderr has some text.
func (p *Process) AwaitLog(text string) {
	p.t.Helper()
	Until(p.t, "the log to say "+text, func() bool { return strings.Contains(p.Log(), text) })
}

// Ended is closed once the process has ended.
func (p *Process) Ended() <-chan struct{} { return p.ended }

// Wait waits for the process to end.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(2 * Patience):
		_ = p.command.Process.Signal(syscall.SIGQUIT) // for its stacks in the log
		<-p.ended
		require.FailNow(p.t, "pgwake did not end")
	}
	return Result{p.command.ProcessState.ExitCode(), p.stdout.String(), p.Log()}
}

// Stop sends SIGTERM, which must end the process with status 0.
func (p *Process) Stop() Result {
	p.t.Helper()
	require.NoError(p.t, p.command.Process.Signal(syscall.SIGTERM), p.Log())
	result := p.Wait()
	require.Zero(p.t, result.Status, result.Stderr)
	return result
}

// Kill ends the process as kill -9 does.
func (p *Process) Kill() {
	_ = p.command.Process.Kill() // it may have ended
	<-p.ended
}
