package status

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// Severity ranks a hazard, and a stream by its worst hazard.
type Severity string

// The severities.
const (
	OK Severity = "ok"
	// Warning is something to mend before it does harm.
	Warning Severity = "warning"
	// Critical means that events are not flowing, or the source is in danger.
	Critical Severity = "critical"
)

// Report is a stream's state with a judgement of it. It is what `status`, the
// page and the metrics all show.
type Report struct {
	Stream
	At     time.Time `json:"at"`
	Health Severity  `json:"health"`
	// LagSeconds is the age of CurrentAt, and nil until the stream has one.
	LagSeconds *float64 `json:"lag_seconds"`
	// LagBytes is nil outside logical mode, and without a probe.
	LagBytes *int64 `json:"lag_bytes"`
	// Hazards come worst first.
	Hazards []Hazard `json:"hazards"`
	// Probe is nil if the source was not asked.
	Probe *Probe `json:"probe"`
}

// Inspect probes a stream's source through connect, unless that is nil, and assesses the stream.
func Inspect(ctx context.Context, stream Stream, connect Connector, interval time.Duration) *Report {
	now := time.Now() // a slow probe must not make the stream look silent
	var probe *Probe
	if connect != nil {
		probe = Ask(ctx, connect, &stream)
	}
	return Assess(stream, probe, interval, now)
}

// Assess judges a stream. probe may be nil. interval is the stream's pause
// between polls, during which silence is no fault.
func Assess(stream Stream, probe *Probe, interval time.Duration, now time.Time) *Report {
	r := &Report{Stream: stream, At: now, Health: OK, Probe: probe, Hazards: []Hazard{}}
	if !stream.CurrentAt.IsZero() {
		r.LagSeconds = new(max(now.Sub(stream.CurrentAt), 0).Round(time.Millisecond).Seconds())
	}
	r.checkCapture(interval)
	r.checkSinks()
	if probe != nil && probe.Error != "" {
		r.add(Unprobed, Warning, "the source was not checked: "+probe.Error, "give a Options.Source that reaches the stream's database")
	} else if probe != nil {
		r.LagBytes = probe.LagBytes
		r.checkSlot()
		r.checkQueue()
		r.checkServer()
	}
	// "critical" sorts before "warning".
	slices.SortStableFunc(r.Hazards, func(a, b Hazard) int { return cmp.Compare(a.Severity, b.Severity) })
	if len(r.Hazards) > 0 {
		r.Health = r.Hazards[0].Severity
	}
	return r
}

// Unready returns why events are not flowing, or nothing if they are. A danger
// to the source alone, such as its xid age, leaves a stream ready.
func (r *Report) Unready() (reasons []string) {
	if r.Mode == "" || r.HeardAt.IsZero() && r.NextRun.IsZero() {
		reasons = append(reasons, "the stream has not reached the source yet")
	}
	for _, hazard := range r.Hazards {
		if slices.Contains([]Kind{Failing, Silent, SlotGone, QueueGone, SinkStuck, Unreadable}, hazard.Kind) {
			reasons = append(reasons, hazard.Message)
		}
	}
	return reasons
}

// Headroom returns how much more WAL the slot may retain before pgwake or the
// server gives it up. The report must have a probe that found the slot.
func (r *Report) Headroom() int64 {
	slot := r.Probe.Slot
	headroom := r.Limits.WAL - slot.RetainedBytes
	if slot.SafeBytes != nil {
		headroom = min(headroom, *slot.SafeBytes)
	}
	return max(headroom, 0)
}

// Behind returns the age of the oldest event that the sink has yet to hold.
func (s *Sink) Behind(now time.Time) time.Duration {
	if s.LagEvents == 0 || s.BehindSince.IsZero() {
		return 0
	}
	return max(now.Sub(s.BehindSince), 0)
}
