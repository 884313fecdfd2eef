package main

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/tests/pgtest"
	"github.com/pgwake/pgwake/tests/program"
)

//go:embed orders.sql
var ordersSQL string

type bench struct {
	rows           int
	binary, dir    string
	source, target *pgtest.Cluster
	databases      []*database
	// created numbers the databases.
	created int
}

// database is a new database, as its superuser.
type database struct {
	*bench
	server    *pgtest.Cluster
	name, url string
	conn      *pgx.Conn
}

func (b *bench) database(server *pgtest.Cluster, sql string) *database {
	b.created++
	d := &database{bench: b, server: server, name: fmt.Sprint("bench", b.created)}
	check(server.CreateDatabase(d.name))
	d.url = server.URL(pgtest.Superuser, d.name)
	d.conn = must(pgx.Connect(context.Background(), d.url))
	b.databases = append(b.databases, d)
	d.exec(sql)
	return d
}

// orders returns a source database with that many orders.
func (b *bench) orders(rows int) *database {
	d := b.database(b.source, ordersSQL)
	d.insertOrders(1, rows, 100_000)
	d.quiesce()
	return d
}

// clean drops what a case has made.
func (b *bench) clean() {
	for _, d := range b.databases {
		d.exec("select pg_drop_replication_slot(slot_name) from pg_replication_slots where database = current_database()")
		pg.Close(d.conn)
		admin := must(pgx.Connect(context.Background(), d.server.URL(pgtest.Superuser, "postgres")))
		must(admin.Exec(context.Background(), "drop database "+d.name+" with (force)"))
		pg.Close(admin)
	}
	b.databases = nil
	check(os.RemoveAll(b.dir))
	check(os.Mkdir(b.dir, 0o700))
}

func (d *database) exec(sql string) time.Duration {
	began := time.Now()
	check(d.conn.PgConn().Exec(context.Background(), sql).Close())
	return time.Since(began)
}

func (d *database) value(sql string) string {
	return must(pg.Script(context.Background(), d.conn, sql))[0][0]
}

func (d *database) await(condition string) {
	for deadline := time.Now().Add(10 * time.Minute); d.value("select "+condition) != "t"; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			panic("gave up waiting for " + condition)
		}
	}
}

func (d *database) insertOrders(first, last, perTransaction int) {
	for ; first <= last; first += perTransaction {
		d.exec(fmt.Sprintf("insert into orders select * from orders_between(%d, %d)", first, min(last, first+perTransaction-1)))
	}
}

// quiesce sets hint bits and flushes pages and files, so that the next timing does not pay for that.
func (d *database) quiesce() {
	d.exec("vacuum analyze")
	d.exec("checkpoint")
	syscall.Sync()
}

func (d *database) path(name string) string { return filepath.Join(d.dir, d.name+"-"+name) }

// usage is what a command took.
type usage struct {
	time.Duration
	peakBytes int64
}

// start starts a command. Its stdout goes to /dev/null, as keeping it would be timed too.
func start(command *exec.Cmd) *program.Process {
	null := must(os.OpenFile(os.DevNull, os.O_WRONLY, 0))
	defer null.Close()
	command.Stdout = null
	return must(program.Start(command))
}

func timed(command *exec.Cmd) usage {
	began := time.Now()
	process := start(command)
	check(process.Wait(time.Hour))
	used := usage{Duration: time.Since(began), peakBytes: process.State().SysUsage().(*syscall.Rusage).Maxrss}
	if runtime.GOOS == "linux" {
		used.peakBytes *= 1024 // Linux counts kilobytes, and macOS bytes
	}
	return used
}

func (d *database) psql(sql string) *exec.Cmd {
	return exec.Command(d.server.Bin("psql"), "-X", "-q", "-d", d.url, "-c", sql)
}

// toJSON is the baseline for a first copy.
func (d *database) toJSON(table string) time.Duration {
	command := d.psql("copy (select row_to_json(t) from " + table + " t) to stdout")
	command.Args = append(command.Args, "-o", d.path("baseline"))
	defer os.Remove(d.path("baseline"))
	return timed(command).Duration
}

// pipeTo is the baseline for a first copy to Postgres.
func (d *database) pipeTo(target *database, table string) time.Duration {
	out, in := d.psql("copy "+table+" to stdout"), target.psql("copy "+table+" from stdin")
	in.Stdin = must(out.StdoutPipe())
	check(out.Start())
	took := timed(in)
	check(out.Wait())
	return took.Duration
}

// publish makes the slot that a baseline reads.
func (d *database) publish() {
	d.exec("create publication baseline for all tables")
	d.exec("select pg_create_logical_replication_slot('" + d.name + "', 'pgoutput')")
}

func (d *database) recvlogical(args ...string) *exec.Cmd {
	return exec.Command(d.server.Bin("pg_recvlogical"), append([]string{"-d", d.url, "-S", d.name, "--start", "--no-loop",
		"-o", "proto_version=1", "-o", "publication_names=baseline", "-f", d.path("raw")}, args...)...)
}

// drain is the baseline for a backlog.
func (d *database) drain() time.Duration {
	return timed(d.recvlogical("--endpos", d.value("select pg_current_wal_flush_lsn()"))).Duration
}

// stream is one pgwake stream on a database.
type stream struct {
	*database
	name, file string
	flags      []string
}

// stream returns a stream to a file, unless flags have a sink.
func (d *database) stream(name, mode string, flags ...string) *stream {
	s := &stream{database: d, name: name, file: d.path(name + ".jsonl")}
	s.flags = append([]string{"--mode", mode}, flags...)
	if !slices.Contains(flags, "--sink") {
		s.flags = append(s.flags, "--sink", "file:"+s.file)
	}
	return s
}

func (s *stream) command(args ...string) *exec.Cmd {
	shell := program.Shell{Binary: s.binary, Dir: s.dir}
	return shell.Command(append(args, "--source", s.url, "--state", s.path(s.name), "--name", s.name)...)
}

func (s *stream) sync(flags ...string) usage {
	return timed(s.command(slices.Concat([]string{"sync"}, s.flags, flags)...))
}

// syncWant times a sync, and checks that the file gains that many events.
func (s *stream) syncWant(events int) usage {
	var from int64
	if info, err := os.Stat(s.file); err == nil {
		from = info.Size()
	}
	used := s.sync()
	file := must(os.Open(s.file))
	defer file.Close()
	var lines lineCounter
	must(io.Copy(&lines, io.NewSectionReader(file, from, 1<<50)))
	if int(lines) != events {
		panic(fmt.Sprintf("stream %s gave %d events, not %d", s.name, lines, events))
	}
	return used
}

type lineCounter int

func (c *lineCounter) Write(p []byte) (int, error) {
	*c += lineCounter(bytes.Count(p, []byte("\n")))
	return len(p), nil
}

const ordersSum = "select concat(count(*), '/', sum(hashtext(o::text))) from orders o"

func requireEqual(a, b *database) {
	if a.value(ordersSum) != b.value(ordersSum) {
		panic("the replica differs from its source")
	}
}
