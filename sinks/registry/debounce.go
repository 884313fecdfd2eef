package registry

// Folding is only safe a whole window at a time. A folded event has the seq of
// its last change, so a sink that resumed from the middle of a window would get
// an update whose insert it never saw. Hence:
//
//   - Only a window's end is ever reported as held.
//   - A sink that keeps its own cursor gets a window as one batch.
//   - Any other sink may get a window again, and must get the same events: a
//     longer window could cancel an insert that was already delivered, and a
//     shorter one would send older values under new ids. So a window's end is
//     noted on disk before it is sent, and noted windows are cut there again.

import (
	"context"
	"slices"
	"time"

	"github.com/pgwake/pgwake/event"
)

// maxWindowBytes closes a window early, at the end of the batch that passes it.
const maxWindowBytes = 32 << 20

type debouncer struct {
	stage
	length time.Duration
	window window
	notes  windowNotes
	// repeats are the noted ends that have not been reached since opening.
	repeats []uint64
	// unheld are the ends of windows that the sink has taken but does not yet hold.
	unheld []uint64
	held   uint64

	// closeAt is zero while no window is open. last is its latest batch, without records.
	closeAt time.Time
	last    event.Batch
}

func newDebouncer(next stage, length time.Duration, notes windowNotes) *debouncer {
	return &debouncer{stage: next, length: length, notes: notes, repeats: slices.Clone(notes.Ends)}
}

func (d *debouncer) Write(ctx context.Context, batch *event.Batch) (uint64, error) {
	d.last = event.Batch{Stream: batch.Stream, Through: batch.Through, Open: batch.Open}
	for i := range batch.Records {
		if err := d.repeatThrough(ctx, batch.Records[i].Seq-1); err != nil {
			return d.held, err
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
	case d.window.size >= maxWindowBytes:
		err = d.closeWindow(ctx)
	}
	return d.held, err
}

// repeatThrough sends the open window if it was noted to end at or before seq.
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
	if err := d.notes.add(d.last.Through); err != nil {
		return err
	}
	return d.send(ctx, d.last)
}

// send passes on the window's events as batch, and empties the window.
func (d *debouncer) send(ctx context.Context, batch event.Batch) error {
	batch.Records = d.window.folded()
	d.unheld = append(d.unheld, batch.Through)
	seq, err := d.stage.Write(ctx, &batch)
	d.window.reset()
	d.closeAt = time.Time{}
	d.hold(seq)
	return err
}

func (d *debouncer) hold(seq uint64) {
	for ; len(d.unheld) > 0 && d.unheld[0] <= seq; d.unheld = d.unheld[1:] {
		d.held = d.unheld[0]
	}
}

func (d *debouncer) Due() time.Time {
	if d.closeAt.IsZero() {
		return d.stage.Due()
	}
	// Flush cannot tell its reasons apart, and would cut the window short if
	// it were called for the sink's sake.
	if len(d.repeats) > 0 {
		return time.Time{}
	}
	return d.closeAt
}

func (d *debouncer) Flush(ctx context.Context) (uint64, error) {
	if err := d.closeWindow(ctx); err != nil {
		return d.held, err
	}
	seq, err := d.stage.Flush(ctx)
	d.hold(seq)
	return d.held, err
}
