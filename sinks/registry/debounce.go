package registry

// Coalescing is only safe a whole window at a time. A coalesced event has the seq of
// its last change, so a sink that resumed from the middle of a window would get
// an update whose insert it never saw. Hence:
//
//   - Only a window's end is ever acknowledged.
//   - A sink that keeps its own cursor gets a window as one batch.
//   - Any other sink may get a window again, and must get the same events: a
//     longer window could cancel an insert that was already delivered, and a
//     shorter one would send older values under new ids. So a window's end is
//     logged on disk before it is sent, and logged windows are cut there again.

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/sinks/internal/disk"
)

// maxWindowBytes closes a window early, at the end of the batch that passes it.
const maxWindowBytes = 32 << 20

// debouncer gathers events for length, and passes on one for each row.
type debouncer struct {
	stage
	length time.Duration
	window window
	log    windowLog
	// repeats are the logged ends that have not been reached since opening.
	repeats []uint64
	// pending are the ends of windows that the sink has taken but not acknowledged.
	pending      []uint64
	acknowledged uint64

	// closeAt is zero while no window is open. last is its latest batch, without records.
	closeAt time.Time
	last    event.Batch
}

func (d *debouncer) Write(ctx context.Context, batch *event.Batch) (uint64, error) {
	d.last = event.Batch{Stream: batch.Stream, Through: batch.Through, Open: batch.Open}
	for i := range batch.Records {
		if err := d.repeatThrough(ctx, batch.Records[i].Seq-1); err != nil {
			return d.acknowledged, err
		}
		if d.closeAt.IsZero() {
			d.closeAt = time.Now().Add(d.length)
		}
		d.window.add(&batch.Records[i])
	}
	err := d.repeatThrough(ctx, batch.Through)
	switch {
	case err != nil:
	case d.closeAt.IsZero():
		err = d.send(ctx, d.last)
	case d.window.bytes() >= maxWindowBytes:
		err = d.closeWindow(ctx)
	}
	return d.acknowledged, err
}

// repeatThrough sends the open window if it was logged to end at or before seq.
func (d *debouncer) repeatThrough(ctx context.Context, seq uint64) error {
	for ; len(d.repeats) > 0 && d.repeats[0] <= seq; d.repeats = d.repeats[1:] {
		if !d.closeAt.IsZero() {
			if err := d.send(ctx, event.Batch{Stream: d.last.Stream, Through: d.repeats[0]}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *debouncer) closeWindow(ctx context.Context) error {
	if d.closeAt.IsZero() || len(d.repeats) > 0 {
		return nil
	}
	if err := d.log.add(d.last.Through); err != nil {
		return err
	}
	return d.send(ctx, d.last)
}

// send passes on the window's events as batch, and empties the window.
func (d *debouncer) send(ctx context.Context, batch event.Batch) error {
	batch.Records = d.window.take()
	d.pending = append(d.pending, batch.Through)
	seq, err := d.stage.Write(ctx, &batch)
	clear(batch.Records) // or an idle window would keep their rows in memory
	d.closeAt = time.Time{}
	d.acknowledge(seq)
	return err
}

// acknowledge advances to the last window that ends at or before seq.
func (d *debouncer) acknowledge(seq uint64) {
	for ; len(d.pending) > 0 && d.pending[0] <= seq; d.pending = d.pending[1:] {
		d.acknowledged = d.pending[0]
	}
}

func (d *debouncer) Due() time.Time {
	if d.closeAt.IsZero() {
		return d.stage.Due()
	}
	// Flush closes the window, so the sink's own deadline must wait for it. A window
	// that is being repeated closes at its logged end, and not by the clock.
	if len(d.repeats) > 0 {
		return time.Time{}
	}
	return d.closeAt
}

func (d *debouncer) Flush(ctx context.Context) (uint64, error) {
	if err := d.closeWindow(ctx); err != nil {
		return d.acknowledged, err
	}
	seq, err := d.stage.Flush(ctx)
	d.acknowledge(seq)
	return d.acknowledged, err
}

// maxLoggedWindows is far more than a stream sends without storing its cursor.
const maxLoggedWindows = 1024

// windowLog stores the seqs at which the latest debounce windows ended.
type windowLog struct {
	Stream string   `json:"stream"`
	Ends   []uint64 `json:"ends"`
	// path is empty if the log is not kept.
	path string
}

// load starts keeping the log in the sink's folder, and returns the ends that are there.
func (l *windowLog) load(env sinks.Env) ([]uint64, error) {
	l.path = filepath.Join(env.Dir, "windows.json")
	content, err := os.ReadFile(l.path)
	if err == nil {
		err = json.Unmarshal(content, l)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read %s: %w; remove it", l.path, err)
	}
	if l.Stream != env.Stream {
		l.Stream, l.Ends = env.Stream, nil
	}
	return slices.Clone(l.Ends), nil
}

func (l *windowLog) add(end uint64) error {
	if l.path == "" {
		return nil
	}
	l.Ends = append(l.Ends[max(0, len(l.Ends)+1-maxLoggedWindows):], end)
	content, _ := json.Marshal(l) // a text and numbers cannot fail
	return disk.Replace(l.path, content)
}
