package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.uber.org/zap"
	"golang.org/x/term"

	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/status"
)

const (
	progressEvery = 250 * time.Millisecond
	// Without a terminal, the first line comes soon and the others seldom.
	firstLineAfter = 2 * time.Second
	lineEvery      = 10 * time.Second
	barWidth       = 20
)

// progress returns the task that reports on copies: in a bar on a terminal, unless
// events are scrolling through it, and otherwise in log lines.
func (a *app) progress(state func() status.Stream) task {
	scrolling := term.IsTerminal(int(os.Stdout.Fd())) &&
		slices.ContainsFunc(a.captureSinks(), func(spec sinks.Spec) bool { return spec.Scheme() == "stdout" })
	bar := a.console.terminal && !scrolling && a.config.LogFormat == "text" && a.log.Level() <= zap.InfoLevel
	var meter copyMeter
	var nextLine time.Time
	show := func(context.Context) {
		now := time.Now()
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
	return func(ctx context.Context) {
		every(progressEvery, show)(ctx)
		a.console.setBar("")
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
	if m.sizes == nil {
		m.sizes = map[string]int64{}
	}
	var done, total int64
	for _, table := range tables {
		if table.Method == status.Copying && table.Error == "" {
			copying = true
			m.sizes[table.Name] = table.TotalBytes
			done += min(table.CopiedBytes, table.TotalBytes)
		} else {
			done += m.sizes[table.Name]
		}
		if size, partOfCopy := m.sizes[table.Name]; partOfCopy {
			total += size
			progress.rows += table.Rows
		}
	}
	if !copying {
		*m = copyMeter{}
		return progress, false
	}
	if m.start.IsZero() {
		*m = copyMeter{sizes: m.sizes, start: now, startBytes: done, startRows: progress.rows, lastBytes: done}
	}
	progress.share = float64(done) / float64(max(total, 1))
	elapsed := now.Sub(m.start)
	if elapsed > 0 {
		progress.rate = float64(progress.rows-m.startRows) / elapsed.Seconds()
	}
	if done > m.lastBytes {
		m.lastBytes = done
		m.end = now.Add(time.Duration(float64(elapsed) * float64(total-done) / float64(done-m.startBytes)))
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
