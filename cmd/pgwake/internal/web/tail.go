package web

import (
	"context"
	"crypto/subtle"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/pgwake/pgwake/event"
)

// People read the tail, so a sample will do, and it must cost capture next to nothing.
const (
	maxViewers      = 8
	eventsPerSecond = 20
	maxShownBytes   = 512 << 10
	writeTimeout    = 10 * time.Second
)

// Feed hands each new batch to show, until ctx ends or show fails.
type Feed func(ctx context.Context, show func(*event.Batch) error) error

// tail streams new events as JSON lines. A line {"skipped":N} stands for events
// that came too fast or were too large.
func (s *Server) tail(w http.ResponseWriter, r *http.Request, feed Feed, viewers *semaphore.Weighted) {
	if s.Token != "" && subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+s.Token)) != 1 {
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, "row data needs the token in PGWAKE_TAIL_TOKEN", http.StatusUnauthorized)
		return
	}
	if !viewers.TryAcquire(1) {
		http.Error(w, fmt.Sprintf("the tail already has %d viewers", maxViewers), http.StatusTooManyRequests)
		return
	}
	defer viewers.Release(1)
	w.Header().Set("Content-Type", "application/x-ndjson")
	response := http.NewResponseController(w)
	if response.Flush() != nil {
		return
	}
	limiter := rate.NewLimiter(eventsPerSecond, eventsPerSecond)
	var renderer event.Renderer
	// However the feed ends, the page asks again.
	_ = feed(r.Context(), func(batch *event.Batch) error {
		if err := response.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
			return err
		}
		if _, err := w.Write(renderSample(batch, limiter, &renderer)); err != nil {
			return err
		}
		return response.Flush()
	})
}

// renderSample returns as many of the batch's last events as the limiter allows.
func renderSample(batch *event.Batch, limiter *rate.Limiter, renderer *event.Renderer) (lines []byte) {
	shown := min(int(limiter.Tokens()), len(batch.Records))
	limiter.AllowN(time.Now(), shown)
	skipped := len(batch.Records) - shown
	for i := len(batch.Records) - shown; i < len(batch.Records); i++ {
		record := &batch.Records[i]
		if len(record.Before)+len(record.After) > maxShownBytes {
			skipped++
			continue
		}
		lines = append(renderer.AppendEvent(lines, batch.Stream, record), '\n')
	}
	if skipped > 0 {
		lines = fmt.Appendf(lines, "{\"skipped\":%d}\n", skipped)
	}
	return lines
}
