package status

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
)

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func count(n uint64) string { return humanize.Comma(int64(min(n, math.MaxInt64))) }

func span(d time.Duration) string {
	if d < 10*time.Second {
		return d.Round(time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05Z") }

// Printable replaces the characters of a name or message that would break a
// line or drive a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if strconv.IsGraphic(r) {
			return r
		}
		return ' '
	}, text)
}

// page writes aligned rows.
type page struct{ *tabwriter.Writer }

func (p page) row(cells ...string) {
	for i := range cells {
		cells[i] = Printable(cells[i])
	}
	fmt.Fprintln(p, strings.Join(cells, "\t"))
}

// WriteText writes the report for a person: the verdict and hazards first.
func (r *Report) WriteText(w io.Writer) error {
	p := page{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
	state := "stopped"
	if r.Running {
		state = "running"
	}
	p.row(fmt.Sprintf("%s: stream %s on %s is %s", strings.ToUpper(string(r.Health)), r.Name, cmp.Or(r.Source, "no source yet"), state))
	for _, hazard := range r.Hazards {
		p.row()
		p.row(string(hazard.Severity) + ": " + hazard.Message)
		p.row("  fix: " + hazard.Fix)
	}
	p.row()
	r.writeOverview(p)
	list(p, r.Tables, tableCells, "TABLE", "METHOD", "ROWS", "NOTE")
	list(p, r.Sinks, r.sinkCells, "SINK", "STATE", "SEQ", "BEHIND", "LAST ERROR")
	list(p, r.Gaps, gapCells, "GAP FROM", "HEALED", "TABLE", "CAUSE")
	if earlier := r.GapCount - len(r.Gaps); earlier > 0 && len(r.Gaps) > 0 {
		p.row(fmt.Sprintf("and %d earlier", earlier))
	}
	return p.Flush()
}

func (r *Report) writeOverview(p page) {
	mode := cmp.Or(string(r.Mode), "none yet")
	if r.Pinned {
		mode += " (pinned)"
	}
	if r.Why != "" {
		mode += ": " + r.Why
	}
	p.row("Mode", mode)

	position := "seq " + strconv.FormatUint(r.Position.Seq, 10)
	if r.Position.LSN != "" {
		position += ", LSN " + r.Position.LSN
	} else if r.Position.Snapshot != "" {
		position += fmt.Sprintf(", snapshot %.60s", r.Position.Snapshot)
	}
	p.row("Position", position)

	lag := "not caught up yet"
	if r.LagSeconds != nil {
		lag = span(max(r.At.Sub(r.CurrentAt), 0))
	}
	if r.LagBytes != nil {
		lag += ", " + size(*r.LagBytes) + " of WAL"
	}
	p.row("Lag", lag)

	if r.Probe != nil && r.Probe.Slot != nil {
		slot := r.Probe.Slot
		p.row("Slot", fmt.Sprintf("%s: %s retained, %s of headroom, %s spilled", slot.Name, size(slot.RetainedBytes), size(r.Headroom()), size(slot.SpillBytes)))
	}
	if r.Probe != nil && r.Probe.QueueBytes != nil {
		p.row("Queue", size(*r.Probe.QueueBytes)+" of "+size(r.Limits.Queue))
	}
	p.row("Log", size(r.LogBytes)+" of "+size(r.Limits.Log))
	if !r.NextRun.IsZero() {
		p.row("Next run", timestamp(r.NextRun))
	}
	if !r.ReconciledAt.IsZero() {
		p.row("Reconciled", timestamp(r.ReconciledAt))
	}
	if r.Probe == nil {
		p.row("Source", "not checked: give Options.Source to see lag in bytes and the source's hazards")
	}
}

// list writes a row for each item, under a header if there are any.
func list[T any](p page, items []T, cells func(T) []string, header ...string) {
	if len(items) > 0 {
		p.row()
		p.row(header...)
	}
	for _, item := range items {
		p.row(cells(item)...)
	}
}

func tableCells(table Table) []string {
	method, note := table.Method, cmp.Or(table.Error, table.Why)
	if method == Copying && table.TotalBytes > 0 {
		method += fmt.Sprintf(" %d%%", min(100*table.CopiedBytes/table.TotalBytes, 100))
	}
	if table.Fix != "" {
		note += "; fix: " + table.Fix
	}
	return []string{table.Name, method, humanize.Comma(table.Rows), cmp.Or(note, "-")}
}

func (r *Report) sinkCells(sink Sink) []string {
	behind, failure := "-", cmp.Or(sink.Error, "-")
	if sink.LagEvents > 0 {
		behind = count(sink.LagEvents) + " events"
		if !sink.BehindSince.IsZero() {
			behind += ", " + span(r.At.Sub(sink.BehindSince))
		}
	}
	if !sink.ErrorAt.IsZero() && sink.Error != "" {
		failure = timestamp(sink.ErrorAt) + " " + failure
	}
	return []string{sink.ID, sink.State, strconv.FormatUint(sink.Seq, 10), behind, failure}
}

func gapCells(gap Gap) []string {
	healed := "not yet"
	if !gap.To.IsZero() {
		healed = timestamp(gap.To)
	}
	return []string{timestamp(gap.From), healed, cmp.Or(gap.Table, "all"), gap.Cause}
}
