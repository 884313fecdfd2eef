package web

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/detect"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/status"
)

func TestPageInChromium(t *testing.T) {
	const markup = "<img src=x onerror=alert(1)>"
	r := newRig(t, Server{Tail: true, Token: "open sesame"})

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	// Chromium's sandbox cannot start as root, and it loads only this test's page.
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:], chromedp.NoSandbox, chromedp.WSURLReadTimeout(time.Minute))...)
	defer cancel()
	ctx, cancel = chromedp.NewContext(ctx)
	defer cancel()
	require.NoError(t, chromedp.Do(ctx, chromedp.Navigate(r.url)), "this test needs Chromium: apt-get install chromium")
	holds := func(condition string) {
		t.Helper()
		require.Eventually(t, func() bool {
			held, err := chromedp.Run(ctx, chromedp.Evaluate[bool]("Boolean("+condition+")"))
			return err == nil && held
		}, 20*time.Second, 50*time.Millisecond, condition)
	}
	shows := func(selector, text string) {
		t.Helper()
		holds(fmt.Sprintf("document.querySelector(%q).innerText.includes(%q)", selector, text))
	}

	r.monitor.Sample()
	shows("#health", "Healthy")
	r.monitor.Sample()
	shows("#source", "db:5432/shop")
	shows("#tables", "1,234")
	shows("#sinks", "up to date")

	r.change(func(s *status.Stream) {
		s.Pinned = true
		s.Tables = []status.Table{{Name: markup, Method: "copying", CopiedBytes: 1, TotalBytes: 4, Why: markup, Fix: markup}}
		s.Sinks = []status.Sink{{ID: markup, State: "stopped", Error: markup, LagEvents: 2}}
		s.Gaps = []status.Gap{{Cause: markup, From: time.Now()}}
	})
	r.found(&status.Probe{Slot: &status.Slot{}, LagBytes: new(int64(2048))},
		detect.ModeReport{Mode: event.Logical}, detect.ModeReport{Mode: event.Trigger, Blockers: []detect.Blocker{{Why: markup, Fix: "GRANT TRIGGER"}}})
	shows("#health", "Critical")
	r.monitor.Sample()
	for _, selector := range []string{"#hazards", "#tables", "#sinks", "#gaps", "#modes"} {
		shows(selector, markup)
	}
	shows("#modes", "GRANT TRIGGER")
	shows("#lag", "2 KiB of WAL")
	holds(`document.querySelector("#mode .tag").innerText === "pinned"`)
	holds(`document.querySelector("progress").position === 0.25`)
	holds(`document.querySelector("#rate-chart polyline").points.length >= 2`)

	shows("#tail-note", "needs a token")
	require.NoError(t, chromedp.Do(ctx, chromedp.SendKeys("#token", "open sesame\r")))
	shows("#tail-note", "Following")
	r.batches <- &event.Batch{Stream: "k3f9", Records: []event.Record{moved(43, markup)}}
	shows("#tail", "public.<b>parcels</b>")
	shows("#tail", markup)
	shows("#tail", "id=9007199254740993")
	// North is up: the point went east and south.
	holds(`document.querySelector("#tail path.before").getAttribute("d") === "M30,8L30,8"`)
	holds(`document.querySelector("#tail path.after").getAttribute("d") === "M102,80L102,80"`)

	holds(`!document.querySelector("main img, main b")`)
	holds(`!/undefined|NaN|null|\[object/.test(document.body.innerText)`)
	holds(`performance.getEntriesByType("resource").every((entry) => entry.name.startsWith(location.origin))`)

	r.stop()
	shows("#health", "not answering")
}
