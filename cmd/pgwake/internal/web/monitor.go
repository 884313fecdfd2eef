package web

import (
	"context"
	"sync"
	"time"

	"github.com/pgwake/pgwake/detect"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/status"
)

const (
	keptSamples   = 300
	probeEvery    = 15 * time.Second
	explainEvery  = 10 * time.Minute
	explainWithin = 30 * time.Second
)

// sample is a point of the page's charts.
type sample struct {
	At     time.Time `json:"at"`
	Events uint64    `json:"events"`
	Lag    *float64  `json:"lag"`
}

// footprint is what a probe's findings are about. After a migration or a healed gap
// the old findings would report the new slot or queue as missing.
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
	State   func() status.Stream
	Connect status.Connector
	// Explain says which modes the source allows. It may be nil.
	Explain func(context.Context) (*detect.Report, error)
	// Interval is the stream's pause between polls.
	Interval time.Duration

	mu          sync.Mutex
	probe       *status.Probe
	probed      footprint
	modes       []detect.ModeReport
	explainedAt time.Time
	history     []sample
	// These say how the latest sync or scheduled run ended, if one has.
	endedAt   time.Time
	took      time.Duration
	succeeded bool
}

// Report judges the stream's present state beside the latest probe.
func (m *Monitor) Report() *status.Report {
	state := m.State()
	return status.Assess(state, m.probeOf(&state), m.Interval, time.Now())
}

func (m *Monitor) probeOf(state *status.Stream) *status.Probe {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.probed != footprintOf(state) {
		return nil
	}
	return m.probe
}

// Sample adds a point to the page's charts. It never touches the source.
func (m *Monitor) Sample() {
	report := m.Report()
	point := sample{At: report.At, Lag: report.LagSeconds}
	for _, count := range report.Events {
		point.Events += count
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.history = append(m.history, point)
	if len(m.history) > keptSamples {
		m.history = m.history[1:]
	}
}

// ProbeIfStale asks the source if the latest findings are old, or no longer apply.
func (m *Monitor) ProbeIfStale(ctx context.Context) {
	state := m.State()
	if probe := m.probeOf(&state); state.Mode != "" && (probe == nil || time.Since(probe.At) >= probeEvery) {
		m.Probe(ctx)
	}
}

// Probe asks the source now.
func (m *Monitor) Probe(ctx context.Context) {
	state := m.State()
	probe := status.Ask(ctx, m.Connect, &state)
	m.mu.Lock()
	stale := m.probed.mode != state.Mode || time.Since(m.explainedAt) >= explainEvery
	m.probe = probe
	m.probed = footprintOf(&state)
	m.mu.Unlock()
	if stale && probe.Error == "" && m.Explain != nil {
		m.explain(ctx)
	}
}

func (m *Monitor) explain(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, explainWithin)
	defer cancel()
	report, err := m.Explain(ctx)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.explainedAt = time.Now()
	if err != nil {
		return
	}
	m.modes = report.Modes
	// The page is fetched every second and shows only Fix, while SQL may list every table.
	for _, mode := range m.modes {
		for i := range mode.Blockers {
			mode.Blockers[i].SQL = nil
		}
	}
}

// Record notes how a run ended, for the metrics.
func (m *Monitor) Record(took time.Duration, succeeded bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.endedAt = time.Now()
	m.took = took
	m.succeeded = succeeded
}
