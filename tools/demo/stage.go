package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/status"
	"github.com/pgwake/pgwake/tests/pgtest"
	"github.com/pgwake/pgwake/tests/program"
)

const database = "demo"

// timeout bounds every wait.
const timeout = time.Minute

// stage runs the scenes' steps. After a failure, which stays in err, they do nothing.
type stage struct {
	out    io.Writer
	server *pgtest.Cluster
	source string
	shell  program.Shell
	err    error
	// ctx ends on an interrupt, and takes the running stream with it.
	ctx context.Context
}

func perform(ctx context.Context, binary string, out io.Writer) error {
	binary, err := filepath.Abs(binary)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "pgwake-demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	server, err := pgtest.Launch()
	if err != nil {
		return err
	}
	defer server.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	s := &stage{ctx: ctx, out: out, server: server, source: server.URL(database, database)}
	s.shell = program.Shell{Binary: binary, Dir: dir, Env: []string{"PGWAKE_SOURCE=" + s.source}}
	s.check(server.CreateDatabase(database))
	s.output(exec.Command(server.Bin("pgbench"), "--initialize", "--quiet", s.source))
	s.printf("Postgres %d is running on %s, with pgbench's tables.\nEvents are shown in short: seq, mode, op, key and after.\n", server.Version, server.Addr())
	s.showModes()
	s.showMove()
	s.showHealing()
	s.printf("\nNow with a database of your own: bin/pgwake detect --source postgres://USER@HOST/DATABASE\n")
	return s.err
}

func (s *stage) check(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *stage) expect(ok bool, message string) {
	if !ok {
		s.check(errors.New(message))
	}
}

func (s *stage) printf(format string, args ...any) {
	if s.err == nil {
		_, s.err = fmt.Fprintf(s.out, format, args...)
	}
}

func (s *stage) heading(format string, args ...any) { s.printf("\n"+format+"\n", args...) }
func (s *stage) prompt(sign, text string)           { s.printf("  %s %s\n", sign, text) }

// output runs a command to its end.
func (s *stage) output(command *exec.Cmd) string {
	s.check(s.ctx.Err())
	if s.err != nil {
		return ""
	}
	process, err := program.Run(command, timeout)
	if err != nil {
		s.check(err)
		return ""
	}
	return process.Stdout()
}

func (s *stage) query(sql string) string {
	return strings.TrimSpace(s.output(exec.Command(s.server.Bin("psql"), "--no-psqlrc", "--tuples-only", "--command", sql, s.source)))
}

func (s *stage) sql(statement string) {
	s.prompt(">", statement+";")
	s.query(statement)
}

func (s *stage) pgwake(args ...string) string { return s.output(s.shell.Command(args...)) }

func (s *stage) status() (view status.Stream) {
	s.check(json.Unmarshal([]byte(s.pgwake("status", "--json")), &view))
	return view
}

func (s *stage) awaitFreeSlot() {
	for s.query("select bool_or(active) from pg_replication_slots") == "t" {
		time.Sleep(20 * time.Millisecond)
	}
}

// stream is a running pgwake.
type stream struct {
	*program.Process
	events *json.Decoder
}

// follow starts a run. It returns nil after a failure.
func (s *stage) follow(flags ...string) *stream {
	args := append([]string{"run", "--table", "pgbench_tellers", "--no-snapshot"}, flags...)
	s.prompt("$", "pgwake "+strings.Join(args, " "))
	if s.err != nil {
		return nil
	}
	process, stdout, err := program.StartPiped(s.shell.Command(append(args, "--interval", "100ms")...))
	if err != nil {
		s.check(err)
		return nil
	}
	context.AfterFunc(s.ctx, func() {
		process.Kill()
		stdout.Close()
	})
	return &stream{Process: process, events: json.NewDecoder(stdout)}
}

// start follows a new stream, and returns once it has indexed the table.
func (s *stage) start(mode event.Mode) *stream {
	s.check(os.RemoveAll(filepath.Join(s.shell.Dir, "pgwake-state")))
	running := s.follow("--mode", string(mode))
	s.expect(s.next(running).Op == event.Schema, "the stream did not begin with the table's columns")
	for s.err == nil && s.status().CurrentAt.IsZero() {
		time.Sleep(20 * time.Millisecond)
	}
	return running
}

func (s *stage) next(from *stream) (e event.Event) {
	if s.err != nil {
		return e
	}
	if err := from.events.Decode(&e); err != nil {
		from.Kill() // so that its log is complete
		s.check(fmt.Errorf("reading an event: %w: %s", err, from.Log()))
	}
	return e
}

// show prints the next event, which must be an op, and returns the part that is
// the same in every mode.
func (s *stage) show(from *stream, op event.Op) string {
	e := s.next(from)
	s.expect(e.Op == op, fmt.Sprintf("got a %s event in place of %s", e.Op, op))
	if s.err != nil {
		return ""
	}
	key, _ := json.Marshal(e.Key) // both were read from JSON
	after, _ := json.Marshal(e.After)
	change := fmt.Sprintf("%s %s %s", e.Op, key, after)
	s.printf("      %d %s %s\n", e.Seq, *e.Source.Mode, change)
	return change
}

func (s *stage) stop(running *stream) {
	if s.err == nil {
		s.check(running.Signal(syscall.SIGTERM))
		s.check(running.Wait(timeout))
	}
}
