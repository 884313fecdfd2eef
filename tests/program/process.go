package program

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Process is a started command.
type Process struct {
	command        *exec.Cmd
	stdout, stderr buffer
	ended          chan struct{}
	// err is what exec.Cmd.Wait returned. It is set before ended is closed.
	err error
}

// Start starts a command. It keeps the command's stderr, and its stdout unless
// the caller has directed that elsewhere.
func Start(command *exec.Cmd) (*Process, error) {
	p := &Process{command: command, ended: make(chan struct{})}
	if command.Stdout == nil {
		command.Stdout = &p.stdout
	}
	if command.Stderr == nil {
		command.Stderr = &p.stderr
	} else {
		command.Stderr = io.MultiWriter(&p.stderr, command.Stderr)
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	go func() {
		p.err = command.Wait()
		close(p.ended)
	}()
	return p, nil
}

// StartPiped is Start with stdout going to a pipe, which the caller closes.
// Unlike that of exec.Cmd.StdoutPipe, it can be read after the process has ended.
func StartPiped(command *exec.Cmd) (*Process, io.ReadCloser, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer writer.Close()
	command.Stdout = writer
	p, err := Start(command)
	if err != nil {
		reader.Close()
		return nil, nil, err
	}
	return p, reader, nil
}

// Run runs a command that must succeed within the timeout.
func Run(command *exec.Cmd, timeout time.Duration) (*Process, error) {
	p, err := Start(command)
	if err != nil {
		return nil, err
	}
	return p, p.Wait(timeout)
}

// String returns the command line.
func (p *Process) String() string {
	return filepath.Base(p.command.Path) + " " + strings.Join(p.command.Args[1:], " ")
}

// PID returns the process's id.
func (p *Process) PID() int { return p.command.Process.Pid }

// Stdout returns what the process has printed so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Log returns what the process has written to stderr so far.
func (p *Process) Log() string { return p.stderr.String() }

// Signal sends the process a signal.
func (p *Process) Signal(signal os.Signal) error { return p.command.Process.Signal(signal) }

// Ended is closed once the process has ended.
func (p *Process) Ended() <-chan struct{} { return p.ended }

// State waits for the process to end, and returns its exit status and resource usage.
func (p *Process) State() *os.ProcessState {
	<-p.ended
	return p.command.ProcessState
}

// EndsWithin waits up to the timeout, which may be zero, for the process to end.
func (p *Process) EndsWithin(timeout time.Duration) bool {
	select {
	case <-p.ended:
		return true
	default:
	}
	select {
	case <-p.ended:
		return true
	case <-time.After(timeout):
		return false
	}
}

// Wait returns an error, with the end of the log, unless the process exits with
// status 0 within the timeout. One that hangs is aborted.
func (p *Process) Wait(timeout time.Duration) error {
	if !p.EndsWithin(timeout) {
		p.Abort()
		return fmt.Errorf("%s was still running after %v:\n%s", p, timeout, p.Log())
	}
	if p.err != nil {
		log := p.Log()
		return fmt.Errorf("%s: %w:\n%s", p, p.err, log[max(0, len(log)-4000):])
	}
	return nil
}

// Kill ends the process as kill -9 does, if it is still running.
func (p *Process) Kill() {
	_ = p.Signal(syscall.SIGKILL)
	<-p.ended
}

// Abort ends the process with SIGQUIT, so that its goroutines' stacks are in its log.
func (p *Process) Abort() { p.signalThenKill(syscall.SIGQUIT) }

// Close ends a process that is no longer needed. One that counts coverage is
// asked to stop first, because SIGKILL would lose its counters.
func (p *Process) Close() {
	if coverDir == "" {
		p.Kill()
		return
	}
	p.signalThenKill(syscall.SIGTERM)
}

func (p *Process) signalThenKill(signal os.Signal) {
	_ = p.Signal(signal) // it may have ended
	if !p.EndsWithin(5 * time.Second) {
		p.Kill()
	}
}

// CheckRaces returns the race detector's reports in a log as an error. The exit
// status is not enough: it shows a race only where it would have been 0.
func CheckRaces(log string) error {
	start := strings.Index(log, "WARNING: DATA RACE")
	if start < 0 {
		return nil
	}
	return fmt.Errorf("the child process has a data race:\n%s", log[start:])
}

// buffer may be read while a process writes to it.
type buffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
