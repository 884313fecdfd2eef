package capture

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/changelog"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/delivery"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/internal/tables"
	"github.com/pgwake/pgwake/status"
	"github.com/pgwake/pgwake/store"
)

// Board is where a stream shows its state to other goroutines.
type Board struct {
	log    *changelog.Writer
	store  *store.Store
	sinks  *delivery.Dispatcher
	source string
	owner  pg.Owner

	mu sync.Mutex
	// tables and ids describe the live tables, and are replaced rather than changed.
	tables        []status.Table
	ids           []uint32
	publishedAt   time.Time
	running       bool
	heardAt       time.Time
	failure       string
	unboundedSlot string
	// reading is the source as it was last identified, which may be after the last commit.
	reading catalog.Origin
}

// State returns the stream's state as of the last commit.
func (b *Board) State() *changelog.Committed { return b.log.Committed() }

func (b *Board) dialer() dialer { return dialer{b.source, b.State().Name, b.owner} }

// Connect opens a new connection to the source.
func (b *Board) Connect(ctx context.Context) (*pgx.Conn, error) { return b.dialer().connect(ctx) }

func (b *Board) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
}

func (b *Board) heard()                  { b.update(func() { b.heardAt = time.Now() }) }
func (b *Board) setRunning(running bool) { b.update(func() { b.running = running }) }

func (b *Board) setFailure(err error) {
	b.update(func() {
		b.failure = ""
		if err != nil && !errors.Is(err, context.Canceled) {
			b.failure = err.Error()
		}
	})
}

func (b *Board) setUnboundedSlot(name string) { b.update(func() { b.unboundedSlot = name }) }

// UnboundedSlot names the slot that the last session left, if nothing on the server limits the WAL that it keeps.
func (b *Board) UnboundedSlot() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.unboundedSlot
}

func (b *Board) setOrigin(origin catalog.Origin) { b.update(func() { b.reading = origin }) }

func (b *Board) origin() catalog.Origin {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.reading
}

// publishSoon is publish a few times a second at most, as commits may be far more.
func (b *Board) publishSoon(live []*tables.Table) {
	if time.Since(b.publishedAt) >= 100*time.Millisecond {
		b.publish(live)
	}
}

// publish shows the tables, which must be as committed.
func (b *Board) publish(live []*tables.Table) {
	described, ids := make([]status.Table, len(live)), make([]uint32, len(live))
	for i, t := range live {
		described[i] = describe(t, b.log.State.Mode)
		ids[i] = t.ID
	}
	b.publishedAt = time.Now()
	b.update(func() {
		b.tables = described
		b.ids = ids
	})
}

func describe(t *tables.Table, mode event.Mode) status.Table {
	table := status.Table{Name: t.Source.String(), Method: string(mode), Rows: t.Rows.Index.Rows}
	table.Why, table.Fix = t.Explanation()
	if _, err := t.Failure(); err != nil {
		table.Error = err.Error()
	}
	if !t.Streaming() && mode != event.Xmin {
		table.Method = "polled"
	}
	if !t.Snapshotting() {
		return table
	}
	table.Method = "copying"
	if scan, _ := t.Scan(); scan.Begun() && !scan.Skipped() {
		table.TotalBytes = scan.Bytes
		table.CopiedBytes = int64(float64(scan.Bytes) * min(1, float64(scan.Next)/float64(scan.Pages)))
		return table
	}
	const pageSize = 8192
	for _, leaf := range t.Source.Leaves {
		table.TotalBytes += max(0, leaf.Pages) * pageSize
	}
	return table
}

// Status returns the stream's state as of a recent commit.
func (b *Board) Status() status.Stream {
	s := b.State()
	head, _ := b.store.Head()
	view := status.Stream{Name: s.Name, ID: s.ID, Source: s.Address, Database: s.Database, Mode: s.Mode, Pinned: s.Pin != "", Why: s.Why,
		Position: status.Position{Seq: head.Seq}, CurrentAt: s.CurrentAt, Events: map[string]uint64{}, LogBytes: head.Bytes(), Limits: s.Limits,
		NextRun: s.NextRun, ReconciledAt: s.ReconciledAt, Gaps: append([]status.Gap{}, s.Gaps...), GapCount: s.GapCount}
	for op := event.Snapshot; op <= event.Schema; op++ {
		view.Events[op.String()] = s.Logged[op]
	}
	if !s.Position.Snapshot.IsZero() {
		view.Position.Snapshot = s.Position.Snapshot.String()
	}
	if s.Mode == event.Logical {
		view.Position.LSN = pglogrepl.LSN(s.Position.LSN).String()
		view.Position.Slot = s.Names().Slot
		view.Position.TemporarySlot = s.TemporarySlot
	}
	b.mu.Lock()
	view.Running = b.running
	view.HeardAt = b.heardAt
	view.Error = b.failure
	view.Tables = b.tables
	ids := b.ids
	b.mu.Unlock()
	if s.ReadingAt.After(view.HeardAt) {
		view.HeardAt = s.ReadingAt
	}
	view.Sinks = b.sinks.Status(ids)
	return view
}
