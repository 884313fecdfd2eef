package main

import (
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/pgwake/pgwake/tests/program"
)

// stream is pgwake as its operator sees it.
type stream struct {
	shell  program.Shell
	source string
	// flags go to every sync and run, with mode.
	flags []string
	mode  string
	// log gets all that the commands write to stderr.
	log io.Writer
	// running is the latest sync or run.
	running *program.Process
}

func (s *stream) state() string { return filepath.Join(s.shell.Dir, "state") }

func (s *stream) file() string { return filepath.Join(s.shell.Dir, "events.jsonl") }

func (s *stream) command(args ...string) *exec.Cmd {
	command := s.shell.Command(append(args, "--source", s.source, "--state", s.state())...)
	command.Stderr = s.log
	return command
}

func (s *stream) start(args ...string) (*program.Process, error) {
	return program.Start(s.command(args...))
}

// capture starts a sync or a run.
func (s *stream) capture(command string) (err error) {
	s.running, err = s.start(append([]string{command, "--mode", s.mode}, s.flags...)...)
	return err
}

// kill is kill -9. It returns an error if the process had already failed by itself.
func kill(p *program.Process) error {
	if p.EndsWithin(0) {
		return p.Wait(0)
	}
	p.Kill()
	return nil
}

// limitFiles makes a process's writes fail past an offset, as on a full disk.
func limitFiles(p *program.Process, size int64) error {
	output, err := exec.Command("prlimit", "--pid", fmt.Sprint(p.PID()), fmt.Sprintf("--fsize=%d:", size)).CombinedOutput()
	if err != nil && !p.EndsWithin(time.Second) {
		return fmt.Errorf("prlimit, from util-linux: %w: %s", err, strings.TrimSpace(string(output)))
	}
	return nil
}
