package web

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/status"
)

const (
	sampleEvery   = time.Second
	keptSamples   = 300
	probeEvery    = 15 * time.Second
	explainEvery  = 10 * time.Minute
	explainWithin = 30 * time.Second
)

// Subject is the stream that a Monitor watches.
type Subject struct {
	State   func() status.Stream
	Connect status.Connector
	// Explain says which modes the source allows. It may be nil.
	Explain func(context.Context) ([]ModeVerdict, error)
	// Interval is the stream's pause between polls.
	Interval time.Duration
}

// ModeVerdict says whether a mode is possible: it is if nothing blocks it.
type ModeVerdict struct {
	Mode     event.Mode `json:"mode"`
	Blockers []Blocker  `json:"blockers"`
}

// Blocker is one reason that a mode is not possible.
type Blocker struct {
	Why string `json:"why"`
	Fix string `json:"fix"`
}

// Outcome is how a sync or a scheduled run ended.
type Outcome struct {
	At     time.Time
	Took   time.Duration
	Failed bool
}

// sample is a point of the page's charts.
type sample struct {
	At     time.Time `json:"at"`
	Events uint64    `json:"events"`
	Lag    *float64  `json:"lag"`
}

// footprint is what a probe's findings are about. Once it changes they are void.
type footprint struct {
	mode event.Mode
	slot string
	gaps int
}

func footprintOf(state *status.Stream) footprint {
	return footprint{state.Mode, state.Position.Slot, state.GapCount}
}

// Monitor keeps the latest findings about a stream.
type Monitor struct {
	subject Subject

	mu          sync.Mutex
	probe       *status.Probe
	probed      footprint
	modes       []ModeVerdict
	explainedAt time.Time
	history     []sample
	outcome     *Outcome
}

// NewMonitor returns a Monitor that has not yet asked the source anything.
func NewMonitor(subject Subject) *Monitor { return &Monitor{subject: subject} }

// Report judges the stream's present state beside the latest probe.
func (m *Monitor) Report() *status.Report {
	state := m.subject.State()
	return status.Assess(state, m.probeOf(&state), m.subject.Interval, time.Now())
}

func (m *Monitor) probeOf(state *status.Stream) *status.Probe {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.probed != footprintOf(state) {
		return nil
	}
	return m.probe
}

// Sample feeds the page's charts until ctx ends. It never touches the source.
func (m *Monitor) Sample(ctx context.Context) {
	everySample(ctx, func() {
		report := m.Report()
		point := sample{At: report.At, Lag: report.LagSeconds}
		for _, count := range report.Events {
			point.Events += count
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		m.history = append(slices.Delete(m.history, 0, max(len(m.history)+1-keptSamples, 0)), point)
	})
}

// KeepProbing keeps the findings fresh until ctx ends.
func (m *Monitor) KeepProbing(ctx context.Context) {
	everySample(ctx, func() {
		state := m.subject.State()
		if probe := m.probeOf(&state); state.Mode != "" && (probe == nil || time.Since(probe.At) >= probeEvery) {
			m.Probe(ctx)
		}
	})
}

func everySample(ctx context.Context, do func()) {
	ticker := time.NewTicker(sampleEvery)
	defer ticker.Stop()
	for {
		do()
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// Probe asks the source now.
func (m *Monitor) Probe(ctx context.Context) {
	state := m.subject.State()
	probe := status.Ask(ctx, m.subject.Connect, &state)
	m.mu.Lock()
	stale := m.probed.mode != state.Mode || time.Since(m.explainedAt) >= explainEvery
	m.probe, m.probed = probe, footprintOf(&state)
	m.mu.Unlock()
	if !stale || probe.Error != "" || m.subject.Explain == nil {
		return
	}

	ctx, cancel := context.WithTimeout(ctx, explainWithin)
	defer cancel()
	modes, err := m.subject.Explain(ctx)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.explainedAt = time.Now(); err == nil {
		m.modes = modes
	}
}

// Record notes how a run ended, for the metrics.
func (m *Monitor) Record(outcome Outcome) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.outcome = &outcome
}
