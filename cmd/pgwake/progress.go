package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/pgwake/pgwake/status"
)

const (
	progressEvery = 250 * time.Millisecond
	// Without a terminal, the first line comes soon and the others seldom.
	firstLineAfter = 2 * time.Second
	lineEvery      = 10 * time.Second
	barWidth       = 20
)

// showProgress reports on copies until ctx ends, in a bar or in log lines.
func (a *app) showProgress(ctx context.Context, state func() status.Stream, bar bool) {
	ticker := time.NewTicker(progressEvery)
	defer ticker.Stop()
	defer a.console.setBar("")
	var (
		meter    copyMeter
		nextLine time.Time
	)
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			progress, copying := meter.measure(state().Tables, now)
			switch {
			case !copying:
				a.console.setBar("")
				nextLine = time.Time{}
			case bar:
				filled := int(progress.share * barWidth)
				a.console.setBar(fmt.Sprintf("copying [%-*s] %s", barWidth, strings.Repeat("=", filled), progress))
			case nextLine.IsZero():
				nextLine = now.Add(firstLineAfter)
			case now.After(nextLine):
				a.log.Info("copying: " + progress.String())
				nextLine = now.Add(lineEvery)
			}
		}
	}
}

// copyMeter follows one copy, from its first table to its last.
type copyMeter struct {
	// sizes remembers the tables that have been copying, as a finished one no longer says.
	sizes map[string]int64
	// The rate counts from here, since a resumed copy does not begin at zero.
	start                 time.Time
	startBytes, startRows int64
	// Bytes advance in large steps, so the end is reckoned only at each step.
	lastBytes int64
	end       time.Time
}

type copyProgress struct {
	share float64
	rows  int64
	// rate, in rows a second, and left count only if they are above zero.
	rate float64
	left time.Duration
}

func (m *copyMeter) measure(tables []status.Table, now time.Time) (progress copyProgress, copying bool) {
	var done, total int64
	for _, table := range tables {
		size, known := m.sizes[table.Name]
		if table.Method == "copying" && table.Error == "" {
			if m.sizes == nil {
				m.sizes = map[string]int64{}
			}
			copying, size, m.sizes[table.Name] = true, table.TotalBytes, table.TotalBytes
			done += min(table.CopiedBytes, size)
		} else if done += size; !known {
			continue
		}
		total += size
		progress.rows += table.Rows
	}
	if !copying {
		*m = copyMeter{}
		return progress, false
	}
	if m.start.IsZero() {
		m.start, m.startBytes, m.lastBytes, m.startRows = now, done, done, progress.rows
	}
	progress.share = float64(done) / float64(max(total, 1))
	elapsed := now.Sub(m.start)
	if elapsed > 0 {
		progress.rate = float64(progress.rows-m.startRows) / elapsed.Seconds()
	}
	if done > m.lastBytes {
		m.lastBytes, m.end = done, now.Add(time.Duration(float64(elapsed)*float64(total-done)/float64(done-m.startBytes)))
	}
	progress.left = m.end.Sub(now)
	return progress, true
}

func (p copyProgress) String() string {
	text := fmt.Sprintf("%d%%, %s rows", int(p.share*100), humanize.Comma(p.rows))
	if p.rate > 0 {
		text += fmt.Sprintf(", %s rows/s", humanize.Comma(int64(p.rate)))
	}
	if p.left > 0 {
		text += fmt.Sprintf(", %s left", max(p.left.Round(time.Second), time.Second))
	}
	return text
}
