package pgwake

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/changelog"
	track "github.com/pgwake/pgwake/internal/tables"
	"github.com/pgwake/pgwake/modes"
	"github.com/pgwake/pgwake/status"
	"github.com/pgwake/pgwake/store"
)

// book is the store's contents as they will be at the next commit. Only
// whoever has the Stream's turn may touch it.
type book struct {
	state
	gaps    gapList
	journal *changelog.Journal
	tables  *track.Set
	// memory is a document of its own, as it is large and seldom changes.
	memory        catalog.Memory
	memoryChanged bool
}

// gapList is the stream's record of gaps.
type gapList struct {
	Latest []status.Gap `json:"latest"`
	Count  int          `json:"count"`

	changed bool
}

const gapsKept = 100

func loadOne[T any](s *store.Store, name string) (document T, err error) {
	documents, err := store.Load[T](s, name)
	if len(documents) > 0 {
		document = *documents[0]
	}
	return document, err
}

// load drops whatever was not committed, and reads the book from the store.
func (s *Stream) load() (err error) {
	if s.journal != nil {
		err = s.journal.Close()
	}
	if s.journal = (&changelog.Journal{Writer: s.store.Writer()}); err != nil {
		return err
	}
	if s.state, err = loadOne[state](s.store, "stream"); err != nil {
		return err
	}
	if s.gaps, err = loadOne[gapList](s.store, "gaps"); err != nil {
		return err
	}
	if s.tables, err = track.Load(s.store, s.journal, s.options.MaskKey); err != nil {
		return err
	}
	if err := s.loadMemory(); err != nil {
		return err
	}
	if err := s.shareMemory(); err != nil {
		return err
	}
	s.journal.Mode = s.Mode
	s.tables.OnGap = func(t *track.Table, cause string) error { return s.openGap(t.Source.String(), cause) }
	return s.applyOptions()
}

func (s *Stream) loadMemory() (err error) {
	s.memoryChanged = false
	if s.memory, err = loadOne[catalog.Memory](s.store, selectionDocument); err != nil || s.ID == "" || s.memory.Source != "" {
		return err
	}
	s.memory, err = s.recallOldSelection()
	s.memoryChanged = true
	return err
}

// applyOptions lays this process's options over the stored ones.
func (s *Stream) applyOptions() error {
	o := &s.options
	if s.ID != "" && o.Name != "" && o.Name != s.Name {
		return fmt.Errorf("the state folder %s belongs to stream %q; give stream %q its own --state", o.StateDir, s.Name, o.Name)
	}
	s.Name = cmp.Or(s.Name, o.Name, DefaultName)
	s.Limits = status.Limits{
		WAL:   cmp.Or(o.MaxWAL, s.Limits.WAL, DefaultMaxWAL),
		Queue: cmp.Or(o.MaxQueue, s.Limits.Queue, DefaultMaxQueue),
		Log:   cmp.Or(o.MaxLog, s.Limits.Log, DefaultMaxLog),
	}
	if o.Retain != nil {
		s.Retain = *o.Retain
	} else if s.ID == "" {
		s.Retain = DefaultRetain
	}
	if o.Selection != nil {
		s.TemporarySlot = o.TemporarySlot
	}
	s.Plugin = cmp.Or(o.Plugin, s.Plugin)
	s.hub.SetLimits(s.Limits.Log, s.Retain)
	return nil
}

// save commits the book. open says that the log ends within a source transaction.
func (s *Stream) save(open bool) error { return s.saveBy(s.journal.Commit, open) }

func (s *Stream) saveBy(commit func(open bool) error, open bool) error {
	s.closeGaps()
	w := s.journal.Writer
	err := errors.Join(s.tables.Stage(), store.Stage(w, "stream", &s.state))
	if s.memoryChanged {
		err = errors.Join(err, store.Stage(w, selectionDocument, &s.memory), s.shareMemory())
		s.memoryChanged = false
	}
	if s.gaps.changed {
		err, s.gaps.changed = errors.Join(err, store.Stage(w, "gaps", &s.gaps)), false
	}
	if err != nil {
		return err
	}
	if err := commit(open); err != nil {
		return err
	}
	s.publish(false)
	return nil
}

// openGap records that changes to a table, or with "" to all, are being folded.
func (s *Stream) openGap(table, cause string) error {
	if s.options.FailOnGap {
		if table != "" {
			cause = table + ": " + cause
		}
		return fatal{fmt.Errorf("stopping at a gap (--on-gap fail): %s; start with --on-gap heal to send the differences and go on", cause)}
	}
	s.options.Log.Warn("gap: healing by sending differences; versions in between may be missing",
		zap.String("cause", cause), zap.String("table", cmp.Or(table, "all")), zap.Time("from", s.CurrentAt))
	g := &s.gaps
	g.Latest = append(g.Latest[max(0, len(g.Latest)-gapsKept+1):], status.Gap{Cause: cause, Table: table, From: s.CurrentAt})
	g.Count, g.changed = g.Count+1, true
	return nil
}

func (s *Stream) closeGaps() {
	for i := range s.gaps.Latest {
		gap := &s.gaps.Latest[i]
		healing := func(t *track.Table) bool { return t.Healing && (gap.Table == "" || gap.Table == t.Source.String()) }
		if gap.To.IsZero() && !slices.ContainsFunc(s.tables.Live, healing) {
			gap.To, s.gaps.changed = time.Now(), true
			s.options.Log.Info("gap healed", zap.String("table", cmp.Or(gap.Table, "all")), zap.Time("from", gap.From), zap.Time("to", gap.To))
		}
	}
}

// loseFeed records that the feed must be made anew, and every table healed.
// forked says that transaction ids from before mean nothing now.
func (s *Stream) loseFeed(cause string, forked bool) error {
	if err := s.openGap("", cause); err != nil {
		return err
	}
	s.Position = modes.Position{}
	for _, t := range s.tables.Live {
		t.Joined, t.Unsettled, t.Healing, t.Mark, t.Fence = false, false, !t.Copying, modes.Coverage{}, nil
		if forked {
			t.Seen, t.Owed.Full, t.Owed.Rehash = modes.Snapshot{}, true, false
			if t.Copying {
				t.Sweep = nil
			} else if t.Sweep != nil {
				t.Sweep.Since, t.Sweep.Pages, t.Sweep.Next = 0, 0, 0
			}
		}
		t.Touch()
	}
	return s.save(false)
}
