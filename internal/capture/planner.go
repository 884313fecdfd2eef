package capture

import (
	"slices"
	"time"

	"github.com/pgwake/pgwake/detect"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/internal/tables"
	"github.com/pgwake/pgwake/modes"
	"github.com/pgwake/pgwake/modes/xmin"
)

// JobKind is what a Job does. The kinds are in order of urgency, so that neither a
// repair nor a poll waits for a long copy.
type JobKind int

const (
	// RepairJob polls a table whose index is known to be behind.
	RepairJob JobKind = iota
	// PollJob polls a table for the cycle, and ProbeJob finds which of several need that.
	PollJob
	ProbeJob
	// SeedJob and ScanJob each read one chunk.
	SeedJob
	ScanJob
	noJob
)

// Job is the next thing to do on the source.
type Job struct {
	Kind  JobKind
	Table *tables.Table
	// Batch has the tables of a ProbeJob, which sets Unchanged.
	Batch, Unchanged []*tables.Table
	// Full has a poll compare every row.
	Full bool
}

// Planner decides which table is worked on next. It keeps only timers, and is told the time.
//
// Polls come in cycles. In one, every table that the feed does not carry is polled
// once; when it ends, all that was committed at its start is in the log.
type Planner struct {
	// Follow says that the stream goes on, rather than ending after one cycle.
	Follow   bool
	Interval time.Duration
	// Standby and Role describe the source.
	Standby bool
	Role    string

	// cycle numbers the cycles, and inCycle says that the last has not ended.
	cycle   int
	inCycle bool
	// start is the snapshot at which it began, and polling the time that its polls have taken.
	start     modes.Snapshot
	polling   time.Duration
	nextCycle time.Time
	// timers are by table ID.
	timers []timers
}

type timers struct {
	// These are the last cycles in which the table was polled, probed, and read in full.
	polled, probed, readInFull int
	// auditAt is when a table whose feed can be bypassed is polled again, and fullAt
	// when one whose filter drifts is read in full again.
	auditAt, fullAt time.Time
}

func (p *Planner) timersOf(t *tables.Table) timers {
	if int(t.ID) < len(p.timers) {
		return p.timers[t.ID]
	}
	return timers{}
}

// Cycle returns the number of the last cycle that began, and whether it has ended.
func (p *Planner) Cycle() (number int, ended bool) { return p.cycle, !p.inCycle }

// CycleDue reports whether it is time for another.
func (p *Planner) CycleDue(now time.Time) bool {
	return p.cycle == 0 || p.Follow && !p.inCycle && !now.Before(p.nextCycle)
}

// BeginCycle starts one at a snapshot, in place of any that is under way.
func (p *Planner) BeginCycle(start modes.Snapshot) {
	p.cycle++
	p.inCycle = true
	p.start = start
	p.polling = 0
}

// EndCycle ends the cycle if its polls are done, and then returns when the next is due.
func (p *Planner) EndCycle(now time.Time, live []*tables.Table) (next time.Time, ended bool) {
	if !p.inCycle || slices.ContainsFunc(live, func(t *tables.Table) bool { return !p.resting(now, t) && p.pollDue(now, t) }) {
		return next, false
	}
	p.inCycle = false
	p.nextCycle = now.Add(xmin.Rest(p.polling))
	return p.nextCycle, true
}

// Next returns the most urgent job, or nil. needsSeed reports whether a sink is ready for a table's rows.
func (p *Planner) Next(now time.Time, live []*tables.Table, needsSeed func(*tables.Table) bool) *Job {
	job := Job{Kind: noJob}
	for _, t := range live {
		kind := noJob
		switch {
		case p.resting(now, t):
		case t.Snapshotting():
			kind = ScanJob
		case t.NeedsRepair():
			kind = RepairJob
		case job.Kind <= PollJob:
		case p.pollDue(now, t) || t.Audit() != "":
			kind = PollJob
		case job.Kind <= SeedJob:
		case needsSeed(t):
			kind = SeedJob
		case t.NeedsScan():
			kind = ScanJob
		}
		if kind < job.Kind {
			job = Job{Kind: kind, Table: t, Full: p.fullDue(now, t)}
		}
	}
	if job.Kind == noJob {
		return nil
	}
	if job.Kind == PollJob && p.worthProbing(now, job.Table) {
		if batch := p.probeBatch(now, live); len(batch) > 1 {
			job.Kind = ProbeJob
			job.Batch = batch
		}
	}
	return &job
}

// RetryAt returns when a table that could not be read is tried again.
func (p *Planner) RetryAt(failedAt time.Time) time.Time {
	return failedAt.Add(max(p.Interval, time.Second))
}

// resting reports whether a table has failed, and is not yet due again. A sync
// tries again only where it found a lock.
func (p *Planner) resting(now time.Time, t *tables.Table) bool {
	failedAt, err := t.Failure()
	if err == nil || failedAt.IsZero() {
		return false
	}
	return now.Before(p.RetryAt(failedAt)) || !p.Follow && !pg.Locked(err)
}

// pollDue reports whether the cycle still needs a poll of a table.
func (p *Planner) pollDue(now time.Time, t *tables.Table) bool {
	if p.cycle == 0 || t.Snapshotting() {
		return false
	}
	_, failure := t.Failure()
	timers, gate := p.timersOf(t), t.Gate()
	switch {
	case failure == nil && !t.Streaming() && gate.OpenAt(p.start):
		return true // it can start streaming
	case timers.polled == p.cycle:
		return false
	case p.fullDue(now, t):
		return true
	case t.Streaming() && (!gate.Coverage.Bypassable || p.Follow && now.Before(timers.auditAt)):
		return false
	}
	return failure != nil || !xmin.Idle(t.Seen(), p.start, p.Standby)
}

// fullDue has a table whose filter drifts read in full at each sync, and now and then in a run.
func (p *Planner) fullDue(now time.Time, t *tables.Table) bool {
	if !t.Drifts() {
		return false
	}
	timers := p.timersOf(t)
	return timers.readInFull < p.cycle && (!p.Follow || now.After(timers.fullAt))
}

// probeLeaves bounds the locks that a probe takes, and probeRows how long it holds them.
const (
	probeLeaves = 100
	probeRows   = 100_000
)

// worthProbing reports whether a table is small, and its poll is due and would be a plain one.
func (p *Planner) worthProbing(now time.Time, t *tables.Table) bool {
	if t.Phase() != tables.Polling || p.timersOf(t).probed == p.cycle || !p.pollDue(now, t) {
		return false
	}
	_, failure := t.Failure()
	_, scanning := t.Scan()
	plain := failure == nil && !scanning && !t.NeedsRepair() && t.Filter == "" && t.Announced() && t.Source.Lockable()
	small := t.Rows.Index.Rows <= probeRows/4 && len(t.Source.Leaves) <= probeLeaves/4
	known := xmin.After(t.Seen()).Usable(p.start)
	return plain && small && known && detect.Unreadable(t.Source, p.Role, t.Hidden) == nil
}

func (p *Planner) probeBatch(now time.Time, live []*tables.Table) (batch []*tables.Table) {
	var leaves int
	var rows int64
	for _, t := range live {
		if !p.worthProbing(now, t) {
			continue
		}
		leaves += max(1, len(t.Source.Leaves))
		rows += t.Rows.Index.Rows
		if leaves > probeLeaves || rows > probeRows {
			break
		}
		batch = append(batch, t)
	}
	return batch
}

// Done notes that a job has run, from began until now. Its table has the outcome as its Failure.
func (p *Planner) Done(job *Job, began, now time.Time) {
	took := now.Sub(began)
	if job.Kind <= ProbeJob {
		p.polling += took
	}
	if job.Kind == ProbeJob {
		for _, t := range job.Batch {
			p.update(t).probed = p.cycle
		}
		for _, t := range job.Unchanged {
			p.update(t).polled = p.cycle
		}
		return
	}
	timers := p.update(job.Table)
	_, failure := job.Table.Failure()
	if pg.Locked(failure) {
		return
	}
	// A check that is repeated takes a fiftieth of the time at most.
	again := now.Add(max(10*p.Interval, 50*took))
	if job.Kind <= PollJob || failure != nil {
		timers.polled = p.cycle
		timers.auditAt = again
	}
	finished := job.Kind <= PollJob || job.Kind == ScanJob && !job.Table.NeedsScan()
	if job.Full && finished && failure == nil {
		timers.readInFull = p.cycle
		timers.fullAt = again
	}
}

func (p *Planner) update(t *tables.Table) *timers {
	if missing := int(t.ID) + 1 - len(p.timers); missing > 0 {
		p.timers = append(p.timers, make([]timers, missing)...)
	}
	return &p.timers[t.ID]
}
