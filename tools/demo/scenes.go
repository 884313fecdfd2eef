package main

import (
	"slices"
	"strings"

	"github.com/pgwake/pgwake/event"
)

var changes = []struct {
	op  event.Op
	sql string
}{
	{event.Insert, "insert into pgbench_tellers values (11, 1, 0)"},
	{event.Update, "update pgbench_tellers set tbalance = 250 where tid = 11"},
	{event.Delete, "delete from pgbench_tellers where tid = 11"},
}

func (s *stage) showModes() {
	var first []string
	for _, mode := range []event.Mode{event.Logical, event.Trigger, event.Xmin} {
		s.heading("Three changes in %s mode", mode)
		running := s.start(mode)
		var shown []string
		for _, change := range changes {
			s.sql(change.sql)
			shown = append(shown, s.show(running, change.op))
		}
		s.stop(running)
		s.pgwake("teardown", "--yes")
		if first == nil {
			first = shown
		}
		s.expect(slices.Equal(first, shown), "the modes gave different events")
	}
}

func (s *stage) showMove() {
	s.heading("A running stream moves to another mode: no new copy, and seq goes on")
	running := s.start(event.Trigger)
	s.sql("update pgbench_tellers set tbalance = 10 where tid = 1")
	s.show(running, event.Update)
	s.prompt("$", "pgwake migrate --to logical")
	s.pgwake("migrate", "--to", "logical")
	s.sql("update pgbench_tellers set tbalance = 20 where tid = 1")
	s.show(running, event.Update)
	s.stop(running)
}

func (s *stage) showHealing() {
	s.heading("Its slot is dropped while it is stopped: only the rows that differ are sent")
	s.awaitFreeSlot()
	s.sql("select pg_drop_replication_slot('pgwake_default_" + database + "')")
	s.sql("delete from pgbench_tellers where tid = 2")
	s.sql("update pgbench_tellers set tbalance = 30 where tid = 1")
	running := s.follow()
	s.show(running, event.Delete)
	s.show(running, event.Update)
	s.stop(running)
	gaps := s.status().Gaps
	s.expect(len(gaps) == 1, "the gap was not recorded")
	for _, gap := range gaps {
		s.prompt(" ", "The gap is on record: "+gap.Cause+".")
	}

	s.heading("Nothing stays behind")
	s.prompt("$", "pgwake teardown --yes")
	for line := range strings.Lines(s.pgwake("teardown", "--yes")) {
		s.prompt(" ", strings.TrimSpace(line))
	}
}
