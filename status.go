package pgwake

import (
	"slices"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/event"
	track "github.com/pgwake/pgwake/internal/tables"
	"github.com/pgwake/pgwake/status"
)

const pageSize = 8192

// Status returns the stream's state as of a recent commit.
func (s *Stream) Status() status.Stream {
	s.mu.Lock()
	view, tables := s.view, s.liveIDs
	view.Events = map[string]uint64{}
	for op := event.Snapshot; op <= event.Schema; op++ {
		view.Events[op.String()] = s.logged[op]
	}
	s.mu.Unlock()
	head, _ := s.store.Head()
	view.Position.Seq, view.LogBytes, view.Sinks = head.Seq, head.Bytes(), s.hub.Status(tables)
	return view
}

// amend changes the part of the status that is not in the book.
func (s *Stream) amend(change func(*status.Stream)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.view)
}

// publish shows the book, which must be as committed, to Status. Unless now is
// set it does so a few times a second at most, as commits may be far more.
func (s *Stream) publish(now bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for op, count := range s.journal.Logged {
		s.logged[op] += count
	}
	clear(s.journal.Logged[:])
	if !now && time.Since(s.publishedAt) < 100*time.Millisecond {
		return
	}
	s.publishedAt = time.Now()

	v := &s.view
	v.Name, v.ID, v.Source, v.Database = s.Name, s.ID, s.Address, s.Database
	v.Mode, v.Pinned, v.Why, v.Limits = s.Mode, s.Pin != "", s.Why, s.Limits
	v.CurrentAt, v.ReconciledAt, v.NextRun = s.CurrentAt, s.ReconciledAt, s.NextRun
	v.Gaps, v.GapCount = append([]status.Gap{}, s.gaps.Latest...), s.gaps.Count
	v.Position = status.Position{}
	if !s.Position.Snapshot.IsZero() {
		v.Position.Snapshot = s.Position.Snapshot.String()
	}
	if s.Mode == event.Logical {
		v.Position.LSN, v.Position.Slot = pglogrepl.LSN(s.Position.LSN).String(), catalog.NamesFor(s.Database, s.Name).Slot
		v.Position.TemporarySlot = s.TemporarySlot
	}
	v.Tables, s.liveIDs = make([]status.Table, len(s.tables.Live)), nil
	for i, t := range s.tables.Live {
		v.Tables[i], s.liveIDs = s.describe(t), append(s.liveIDs, t.ID)
	}
}

func (s *Stream) describe(t *track.Table) status.Table {
	table := status.Table{Name: t.Source.String(), Method: string(s.Mode), Why: t.Why, Fix: t.Fix, Rows: t.Rows.Index.Rows}
	if t.Err != nil {
		table.Error = t.Err.Error()
	}
	switch {
	case t.Copying && t.Sweep != nil && t.Sweep.Pages > 0:
		table.Method, table.TotalBytes = "copying", t.Sweep.Bytes
		table.CopiedBytes = int64(float64(t.Sweep.Bytes) * min(1, float64(t.Sweep.Next)/float64(t.Sweep.Pages)))
	case t.Copying:
		table.Method = "copying"
		for leaf := range slices.Values(t.Source.Leaves) {
			table.TotalBytes += max(0, leaf.Pages) * pageSize
		}
	case !t.Joined && s.Mode != event.Xmin:
		table.Method = "polled"
	}
	return table
}
