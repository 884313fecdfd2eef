package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pgwake/pgwake/tests/program"
	"github.com/pgwake/pgwake/tools/torture/checker"
)

// patience bounds every wait. It matters only when a round fails.
const patience = 60 * time.Second

// report is the part of `status --json` that the stream is held to.
type report struct {
	ID, Mode, Error string
	Running         bool
	CurrentAt       time.Time `json:"current_at"`
	Position        struct{ Seq uint64 }
	Tables          []struct{ Name, Method, Error string }
	Sinks           []struct {
		ID, State string
		Seq       uint64
	}
	Gaps []struct {
		Cause, Table string
		From, To     time.Time
	}
	GapCount int `json:"gap_count"`
}

// method says how a table is captured, or "healing" while it has an open gap.
func (s *report) method(table string) (method string) {
	for _, t := range s.Tables {
		if t.Name == "public."+table && t.Error == "" {
			method = t.Method
		}
	}
	for _, gap := range s.Gaps {
		if gap.To.IsZero() && concerns(gap.Table, table) {
			return "healing"
		}
	}
	return method
}

func concerns(gapTable, table string) bool { return gapTable == "" || gapTable == "public."+table }

// watch is what the reports so far admit to.
type watch struct {
	last report
	// folding holds since when each table's changes may have been folded.
	folding map[string]time.Time
	// excused holds the tables that the present burst may cause a gap in, and "" for all.
	excused map[string]bool
	gaps    int
}

func (w *watch) fold(table string, from time.Time) {
	if since, open := w.folding[table]; !open || from.Before(since) {
		w.folding[table] = from
	}
}

// look takes a report, and returns nil if the stream has none to give just now.
func (r *round) look() (*report, error) {
	var now report
	status, err := program.Run(r.stream.command("status", "--json"), patience)
	if err != nil || json.Unmarshal([]byte(status.Stdout()), &now) != nil || now.ID == "" {
		return nil, nil
	}
	r.note("status %+v", now)

	known := r.last.GapCount
	if now.ID != r.last.ID {
		known = 0
	}
	for _, gap := range now.Gaps[max(0, len(now.Gaps)-(now.GapCount-known)):] {
		if r.gaps++; !r.excused[""] && !r.excused[strings.TrimPrefix(gap.Table, "public.")] {
			return nil, fmt.Errorf("no fault accounts for the gap %+v", gap)
		}
		for _, table := range tables {
			if concerns(gap.Table, table) {
				r.fold(table, gap.From)
			}
		}
	}
	for _, table := range tables {
		if method := now.method(table); method != "logical" && method != "trigger" {
			r.fold(table, r.last.CurrentAt)
		} else if from, open := r.folding[table]; open {
			r.history.Windows = append(r.history.Windows, checker.Window{Table: table, From: from, To: time.Now()})
			delete(r.folding, table)
		}
	}
	r.last = now
	return &now, nil
}

// await looks until a running stream's report is as wanted.
func (r *round) await(what string, wanted func(*report) bool) error {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if r.stream.running.EndsWithin(100 * time.Millisecond) {
			return fmt.Errorf("the stream stopped by itself (%v)", r.stream.running.Wait(0))
		}
		if now, err := r.look(); err != nil || now != nil && now.Running && wanted(now) {
			return err
		}
	}
	r.stream.running.Abort()
	return fmt.Errorf("the stream did not %s within %v; its status was %+v", what, patience, r.last)
}

// settle waits until the stream has recovered: every table is captured in its
// mode, and every sink holds all that was committed when the wait began.
func (r *round) settle() error {
	began := time.Now()
	var goal *report
	var claimed time.Time
	err := r.await("recover", func(now *report) bool {
		sound := now.Error == "" && now.Mode == r.stream.mode && now.CurrentAt.After(began) && len(now.Sinks) == sinkCount &&
			!slices.ContainsFunc(tables, func(table string) bool { return now.method(table) != now.Mode })
		for _, sink := range now.Sinks {
			sound = sound && sink.State == "active"
		}
		if sound && goal == nil {
			goal, claimed = now, time.Now()
		}
		for _, sink := range now.Sinks {
			sound = sound && sink.Seq >= goal.Position.Seq
		}
		return sound
	})
	if err != nil {
		return err
	}
	// A sink that starts afresh gets no events for a table until it has had its rows.
	if r.reseeding {
		for _, table := range tables {
			r.history.Windows = append(r.history.Windows, checker.Window{Table: table, From: r.settledAt, To: time.Now()})
		}
	}
	r.history.Levels = append(r.history.Levels, checker.Level{At: goal.CurrentAt, Claimed: claimed})
	r.settledAt, r.reseeding = goal.CurrentAt, false
	clear(r.excused)
	return nil
}
