package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// stream is pgwake as its operator sees it.
type stream struct {
	binary, dir, source string
	// flags go to every sync and run, with mode.
	flags []string
	mode  string
	// log gets all that the commands write to stderr. It must not be a file,
	// which a command could not write to while its disk is full.
	log io.Writer
	// running is the latest sync or run.
	running *process
}

func (s *stream) state() string { return filepath.Join(s.dir, "state") }

func (s *stream) file() string { return filepath.Join(s.dir, "events.jsonl") }

func (s *stream) command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, s.binary, append(args, "--source", s.source, "--state", s.state())...)
	command.Dir, command.Stderr, command.Env = s.dir, s.log, []string{"HOME=" + s.dir}
	return command
}

// capture starts a sync or a run.
func (s *stream) capture(command string) (err error) {
	s.running, err = s.start(append([]string{command, "--mode", s.mode}, s.flags...)...)
	return err
}

// process is a started command.
type process struct {
	*os.Process
	ended chan struct{}
	// err is how it ended.
	err error
}

func (s *stream) start(args ...string) (*process, error) {
	command := s.command(context.Background(), args...)
	if err := command.Start(); err != nil {
		return nil, err
	}
	p := &process{Process: command.Process, ended: make(chan struct{})}
	go func() {
		defer close(p.ended)
		if err := command.Wait(); err != nil {
			p.err = fmt.Errorf("pgwake %s: %w", args[0], err)
		}
	}()
	return p, nil
}

func (p *process) endsWithin(d time.Duration) bool {
	select {
	case <-p.ended:
		return true
	default:
	}
	select {
	case <-p.ended:
		return true
	case <-time.After(d):
		return false
	}
}

// wait returns the process's failure. One that hangs is made to log its stacks.
func (p *process) wait() error {
	if p.endsWithin(patience) {
		return p.err
	}
	p.end(syscall.SIGQUIT)
	return fmt.Errorf("still running after %v: %w", patience, p.err)
}

func (p *process) end(signal syscall.Signal) {
	_ = p.Signal(signal) // it may have ended already
	<-p.ended
}

// kill is kill -9. It fails if the process had failed by itself.
func (p *process) kill() error {
	if p.endsWithin(0) {
		return p.err
	}
	p.end(syscall.SIGKILL)
	return nil
}

// limitFiles makes the process's writes fail past an offset, as on a full disk.
func (p *process) limitFiles(size int64) error {
	output, err := exec.Command("prlimit", "--pid", fmt.Sprint(p.Pid), fmt.Sprintf("--fsize=%d:", size)).CombinedOutput()
	if err != nil && !p.endsWithin(time.Second) {
		return fmt.Errorf("prlimit, from util-linux: %w: %s", err, strings.TrimSpace(string(output)))
	}
	return nil
}
