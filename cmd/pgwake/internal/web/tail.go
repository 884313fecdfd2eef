package web

import (
	"context"
	"crypto/subtle"
	"fmt"
	"io"
	"net/http"
	"time"

	"golang.org/x/time/rate"

	"github.com/pgwake/pgwake/event"
)

// The tail is for eyes, so it shows a sample and must cost capture next to nothing.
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
type tail struct {
	feed    Feed
	token   string
	viewers chan struct{}
}

func newTail(feed Feed, token string) *tail {
	return &tail{feed, token, make(chan struct{}, maxViewers)}
}

func (t *tail) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if t.token != "" && subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+t.token)) != 1 {
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, "row data needs the token in PGWAKE_TAIL_TOKEN", http.StatusUnauthorized)
		return
	}
	select {
	case t.viewers <- struct{}{}:
		defer func() { <-t.viewers }()
	default:
		http.Error(w, fmt.Sprintf("the tail already has %d viewers", maxViewers), http.StatusTooManyRequests)
		return
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	response := http.NewResponseController(w)
	if response.Flush() != nil {
		return
	}
	viewer := viewer{limiter: rate.NewLimiter(eventsPerSecond, eventsPerSecond)}
	// However the feed ends, the page asks again.
	_ = t.feed(r.Context(), func(batch *event.Batch) error {
		if err := response.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
			return err
		}
		if err := viewer.show(w, batch); err != nil {
			return err
		}
		return response.Flush()
	})
}

type viewer struct {
	limiter  *rate.Limiter
	renderer event.Renderer
}

// show writes as many of the batch's last events as the rate allows.
func (v *viewer) show(w io.Writer, batch *event.Batch) error {
	shown := min(int(v.limiter.Tokens()), len(batch.Records))
	v.limiter.AllowN(time.Now(), shown)
	skipped := len(batch.Records) - shown
	var lines []byte
	for i := len(batch.Records) - shown; i < len(batch.Records); i++ {
		record := &batch.Records[i]
		if len(record.Before)+len(record.After) > maxShownBytes {
			skipped++
			continue
		}
		lines = append(v.renderer.AppendEvent(lines, batch.Stream, record), '\n')
	}
	if skipped > 0 {
		lines = fmt.Appendf(lines, "{\"skipped\":%d}\n", skipped)
	}
	_, err := w.Write(lines)
	return err
}
