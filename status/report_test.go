package status

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
)

var now = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)

func healthy() (Stream, *Probe) {
	return Stream{
			Name: "default", Source: "db:5432/shop", Running: true, Mode: event.Logical, Why: "it is allowed",
			Position:  Position{Seq: 42, LSN: "0/16B3748", Slot: "pgwake_shop"},
			CurrentAt: now.Add(-1500 * time.Millisecond), HeardAt: now, LogBytes: 1 << 20,
			Limits: Limits{WAL: 4 << 30, Queue: 1 << 30, Log: 4 << 30},
			Tables: []Table{{Name: "public.orders", Method: "logical", Rows: 1234}},
			Sinks:  []Sink{{ID: "stdout", State: "active", Seq: 42}},
		}, &Probe{
			At: now, LagBytes: new(int64(2048)), Slot: &Slot{Name: "pgwake_shop", Active: true, RetainedBytes: 1 << 30},
		}
}

func TestHazards(t *testing.T) {
	behind := func(state string, by time.Duration) Sink {
		return Sink{ID: "hook", State: state, LagEvents: 7, BehindSince: now.Add(-by), Error: "503"}
	}
	for _, c := range []struct {
		name   string
		change func(*Stream, *Probe)
		// want lists kind:severity, worst first; says is part of the first one's message or fix.
		want, says string
		unready    bool
	}{
		{"healthy", func(*Stream, *Probe) {}, "", "", false},
		{"failing", func(s *Stream, _ *Probe) { s.Error = "refused" }, "capture_failing:critical", "refused", true},
		{"silent", func(s *Stream, _ *Probe) { s.HeardAt = now.Add(-time.Hour) }, "stream_silent:critical", "1h0m0s", true},
		{"quiet within the interval", func(s *Stream, _ *Probe) { s.HeardAt = now.Add(-10 * time.Minute) }, "", "", false},
		{"between scheduled runs", func(s *Stream, p *Probe) {
			s.HeardAt, s.NextRun, p.SlotBounded = now.Add(-time.Hour), now.Add(time.Hour), true
		}, "", "", false},
		{"a scheduled run hangs", func(s *Stream, p *Probe) {
			s.HeardAt, s.NextRun, p.SlotBounded = now.Add(-9*time.Hour), now.Add(-time.Hour), true
		}, "stream_silent:critical", "1h0m0s", true},
		{"unreadable", func(s *Stream, _ *Probe) { s.Tables[0].Error = "denied" }, "table_unreadable:critical", "public.orders", true},
		{"open gap", func(s *Stream, _ *Probe) { s.Gaps = []Gap{{Cause: "old", To: now}, {Cause: "failover"}} }, "gap_open:warning", "failover", false},
		{"sink hiccup", func(s *Stream, _ *Probe) { s.Sinks[0] = behind("retrying", time.Second) }, "sink_behind:warning", "503", false},
		{"sink failing", func(s *Stream, _ *Probe) { s.Sinks[0] = behind("retrying", time.Hour) }, "sink_stuck:critical", "503", true},
		{"sink stopped", func(s *Stream, _ *Probe) { s.Sinks[0] = behind("stopped", 0) }, "sink_stuck:critical", "503", true},
		{"sink blocked", func(s *Stream, _ *Probe) { s.Sinks[0].BusySince = now.Add(-time.Hour) }, "sink_stuck:critical", "one write for 1h0m0s", true},
		{"sink slow", func(s *Stream, _ *Probe) { s.Sinks[0] = behind("active", time.Hour) }, "sink_behind:warning", "1h0m0s behind", false},
		{"sink left out", func(s *Stream, _ *Probe) { s.Sinks[0] = behind("absent", time.Hour) }, "sink_behind:warning", "Stream.Forget", false},
		{"log full of delivered events", func(s *Stream, _ *Probe) { s.LogBytes = 4 << 30 }, "", "", false},
		{"log full for a sink", func(s *Stream, _ *Probe) { s.LogBytes, s.Sinks[0] = 4<<30, behind("active", time.Hour) },
			"log_size:critical sink_behind:warning", "Options.MaxLog", false},
		{"source down", func(_ *Stream, p *Probe) { *p = Probe{Error: "timeout"} }, "source_unchecked:warning", "timeout", false},
		{"slot missing", func(_ *Stream, p *Probe) { p.Slot = nil }, "slot_gone:critical", "missing", true},
		{"slot lost", func(_ *Stream, p *Probe) { p.Slot.Lost = true }, "slot_gone:critical", "invalidated", true},
		{"temporary slot of a stopped stream", func(s *Stream, p *Probe) { s.Running, s.Position.TemporarySlot, p.Slot = false, true, nil }, "", "", false},
		{"near our ceiling", func(_ *Stream, p *Probe) { p.Slot.RetainedBytes = 3 << 30 }, "retained_wal:warning", "1.0 GiB of headroom", false},
		{"near the server's", func(_ *Stream, p *Probe) { p.Slot.SafeBytes = new(int64(1 << 20)) }, "retained_wal:critical", "1.0 MiB of headroom", false},
		{"stopped and unbounded", func(s *Stream, _ *Probe) { s.Running = false }, "slot_unbounded:warning", "max_slot_wal_keep_size", false},
		{"spill", func(_ *Stream, p *Probe) { p.Slot.SpillBytes = 5 << 30 }, "spill:warning", "logical_decoding_work_mem", false},
		{"queue missing", func(s *Stream, _ *Probe) { s.Mode, s.Position = event.Trigger, Position{} }, "queue_gone:critical", "missing", true},
		{"queue filling", func(_ *Stream, p *Probe) { p.QueueBytes = new(int64(600 << 20)) }, "queue_size:warning", "Options.MaxQueue", false},
		{"another's slot", func(_ *Stream, p *Probe) { p.IdleSlots = []Slot{{Name: "old"}} }, "idle_slot:warning", "pg_drop_replication_slot('old')", false},
		{"short transaction", func(_ *Stream, p *Probe) { p.Oldest = &Transaction{PID: 7, Seconds: new(1.0)} }, "", "", false},
		{"long transaction", func(_ *Stream, p *Probe) { p.Oldest = &Transaction{PID: 7, Seconds: new(600.0)} }, "long_transaction:warning", "pg_terminate_backend(7)", false},
		{"another role's transaction", func(_ *Stream, p *Probe) { p.Oldest = &Transaction{PID: 7, XIDAge: 500_000} }, "long_transaction:warning", "500,000 transactions", false},
		{"prepared transaction", func(_ *Stream, p *Probe) { p.Oldest = &Transaction{Prepared: "it's", Seconds: new(600.0)} },
			"long_transaction:warning", "ROLLBACK PREPARED E'it''s'", false},
		{"xid age", func(_ *Stream, p *Probe) { p.XIDAge = 1_600_000_000 }, "xid_age:critical", "--freeze", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			stream, probe := healthy()
			c.change(&stream, probe)
			report := Assess(stream, probe, 5*time.Minute, now)
			var got []string
			for _, hazard := range report.Hazards {
				got = append(got, string(hazard.Kind)+":"+string(hazard.Severity))
				require.Contains(t, Kinds, hazard.Kind)
				require.NotEmpty(t, hazard.Fix)
			}
			require.Equal(t, c.want, strings.Join(got, " "))
			require.Equal(t, c.unready, len(report.Unready()) > 0)
			if c.want == "" {
				require.Equal(t, OK, report.Health)
			} else {
				require.Equal(t, report.Hazards[0].Severity, report.Health)
				require.Contains(t, report.Hazards[0].Message+report.Hazards[0].Fix, c.says)
			}
		})
	}
}

func TestText(t *testing.T) {
	stream, probe := healthy()
	stream.Pinned, stream.NextRun, probe.SlotBounded = true, now.Add(time.Hour), true
	stream.Tables = append(stream.Tables,
		Table{Name: "public.a\tb\x1b[2J", Method: "polled", Why: "no key", Fix: "add one"},
		Table{Name: "public.big", Method: "copying", Rows: 10, CopiedBytes: 1, TotalBytes: 4})
	stream.Sinks = append(stream.Sinks, Sink{ID: "hook", State: "retrying", Seq: 40, LagEvents: 2, BehindSince: now.Add(-time.Hour), Error: "503", ErrorAt: now})
	stream.Gaps, stream.GapCount = []Gap{{Cause: "the slot was dropped", From: now.Add(-time.Hour), To: now}}, 3
	var text strings.Builder
	require.NoError(t, Assess(stream, probe, 0, now).WriteText(&text))
	require.Equal(t, `CRITICAL: stream default on db:5432/shop is running

critical: sink hook is failing: 503
  fix: mend the destination; the events are kept and will be sent

Mode      logical (pinned): it is allowed
Position  seq 42, LSN 0/16B3748
Lag       1.5s, 2.0 KiB of WAL
Slot      pgwake_shop: 1.0 GiB retained, 3.0 GiB of headroom, 0 B spilled
Log       1.0 MiB of 4.0 GiB
Next run  2027-01-02 13:00:00Z

TABLE           METHOD       ROWS   NOTE
public.orders   logical      1,234  -
public.a b [2J  polled       0      no key; fix: add one
public.big      copying 25%  10     -

SINK    STATE     SEQ  BEHIND            LAST ERROR
stdout  active    42   -                 -
hook    retrying  40   2 events, 1h0m0s  2027-01-02 12:00:00Z 503

GAP FROM              HEALED                TABLE  CAUSE
2027-01-02 11:00:00Z  2027-01-02 12:00:00Z  all    the slot was dropped
and 2 earlier
`, text.String())
}

func TestJSON(t *testing.T) {
	stream, probe := healthy()
	encoded, err := json.Marshal(Assess(stream, probe, 0, now))
	require.NoError(t, err)
	var fields map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(encoded, &fields))
	for name, want := range map[string]string{"mode": `"logical"`, "health": `"ok"`, "lag_seconds": "1.5", "lag_bytes": "2048", "hazards": "[]"} {
		require.Equal(t, want, string(fields[name]), name)
	}
}
