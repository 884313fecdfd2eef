package capture

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/pgwake/pgwake/changelog"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/delivery"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/internal/tables"
	"github.com/pgwake/pgwake/modes"
	"github.com/pgwake/pgwake/reconcile"
	"github.com/pgwake/pgwake/store"
)

// seeder sends a table's current rows to a sink that lacks them.
//
// A seed is a first copy for one sink: the same scan, against a scratch index of
// what that sink has been sent. Its closing poll shares a snapshot with a poll of
// the table itself, so the sink's rows are those that later events follow from.
// Each sink has one seed under way at most, and capture goes on between its chunks.
type seeder struct {
	log      *changelog.Writer
	tables   *tables.Set
	sinks    *delivery.Dispatcher
	catalog  *refresher
	underway map[store.Audience]*seedScan
}

// seedScan is how far a seed has got. It is stored with every commit that has its rows.
type seedScan struct {
	Audience store.Audience `json:"audience"`
	Table    uint32         `json:"table"`
	Shape    uint32         `json:"shape"`
	Atomic   bool           `json:"atomic,omitempty"`
	// Storage changes whenever the table's rows may have moved, or changed without being written.
	Storage string `json:"storage"`
	// Seen is the snapshot that gave the scan its horizon.
	Seen modes.Snapshot `json:"seen"`
	Scan reconcile.Scan `json:"scan"`
}

const seedDocuments = "seed/"

func (s *seedScan) document() string { return fmt.Sprintf("%s%010d", seedDocuments, s.Audience) }

// load takes up the stored seeds.
func (s *seeder) load(from *store.Store) error {
	seeds, err := store.Load[seedScan](from, seedDocuments)
	if err != nil {
		return err
	}
	s.underway = map[store.Audience]*seedScan{}
	for _, seed := range seeds {
		s.underway[seed.Audience] = seed
	}
	return s.prune()
}

// prune gives up the seeds that cannot go on. A sink that still needs one gets it afresh.
func (s *seeder) prune() error {
	sound := map[store.Audience]uint32{}
	for _, seed := range s.underway {
		if t := s.tables.ByID(seed.Table); t != nil && t.Shape().ID == seed.Shape && !t.Snapshotting() {
			// A lock passes, but a replica must not keep its own readers waiting meanwhile.
			if _, failure := t.Failure(); failure == nil || pg.Locked(failure) && !seed.Atomic {
				sound[seed.Audience] = seed.Table
			}
		}
	}
	waiting, err := s.sinks.Continue(sound)
	for _, seed := range s.underway {
		if !waiting[seed.Audience] {
			err = errors.Join(err, s.forget(seed))
		}
	}
	return err
}

func (s *seeder) forget(seed *seedScan) error {
	delete(s.underway, seed.Audience)
	s.log.Unstage(seed.document())
	return s.log.ClearScratch(uint32(seed.Audience))
}

// next returns the need of a sink that is ready for the table's rows, or nil.
func (s *seeder) next(t *tables.Table) *delivery.Seed {
	for _, need := range s.sinks.Seeds(t.Shape()) {
		if seed := s.underway[need.Audience]; need.Ready && (seed == nil || seed.Table == t.ID) {
			return &need
		}
	}
	return nil
}

func (s *seeder) needed(t *tables.Table) bool { return s.next(t) != nil }

// paused reports whether a seed is waiting for its sink to take what it has been sent.
func (s *seeder) paused() bool {
	for _, seed := range s.underway {
		if t := s.tables.ByID(seed.Table); t != nil {
			if need := s.needOf(seed.Audience, t); need != nil && !need.Ready {
				return true
			}
		}
	}
	return false
}

// needOf returns nil if a sink has the table, or is down.
func (s *seeder) needOf(audience store.Audience, t *tables.Table) *delivery.Seed {
	for _, need := range s.sinks.Seeds(t.Shape()) {
		if need.Audience == audience {
			return &need
		}
	}
	return nil
}

// advance sends the next chunk of a seed, or ends it. The visit must be aligned.
func (s *seeder) advance(ctx context.Context, v *visit) error {
	if err := s.prune(); err != nil { // the visit may have found DDL
		return err
	}
	// The need is taken before the notices, so that a sink which opens in between waits for both.
	need := s.next(v.table)
	if need == nil || v.table.Snapshotting() {
		return nil
	}
	if err := s.sendNotices(v.cut.origin()); err != nil {
		return err
	}
	seed, begun := s.underway[need.Audience]
	if !begun {
		if err := s.log.Commit(); err != nil {
			return err
		}
		if needed, err := need.Begin(); !needed || err != nil {
			return err
		}
		seed = &seedScan{Audience: need.Audience, Table: v.table.ID, Shape: v.table.Shape().ID, Atomic: need.Atomic, Storage: s.storage(v.table), Seen: v.cut.Snapshot}
		s.underway[seed.Audience] = seed
	}
	var done bool
	err := s.log.For(need.Audience, func() (err error) {
		if !begun {
			v.table.Rows.Log(&event.Record{Op: event.Schema, Origin: v.cut.origin(), Detail: &event.Detail{}})
		}
		if !begun && need.Truncate {
			v.table.Rows.Log(&event.Record{Op: event.Truncate, Origin: v.cut.origin()})
		}
		done = !need.Rows
		if need.Rows {
			done, err = s.sendRows(ctx, v, seed)
		}
		return err
	})
	if err != nil || !done {
		return err
	}
	return s.finish(ctx, v, seed, need)
}

func (s *seeder) storage(t *tables.Table) string {
	source := &s.log.State.SourceState // a restart may have undone commits
	return fmt.Sprintf("%d %s %s %d", t.Generation(), source.Started, source.Recovered, source.Timeline)
}

// sendRows reports whether the sink now has all the rows that the visit sees.
func (s *seeder) sendRows(ctx context.Context, v *visit, seed *seedScan) (done bool, err error) {
	t, scan := v.table, &seed.Scan
	if storage := s.storage(t); storage != seed.Storage {
		seed.Storage = storage
		scan.Distrust()
	}
	// Before the chunk, for commits in the middle of it, and after.
	changelog.Stage(s.log, seed.document(), seed)
	defer changelog.Stage(s.log, seed.document(), seed)

	p := v.newPoll()
	if p.Table, err = s.log.ScratchTable(t.Shape(), uint32(seed.Audience)); err != nil {
		return false, err
	}
	p.Copying = true
	p.Idle = v.idleSince(seed.Seen)
	p.Since = v.horizon(seed.Seen)
	if !scan.Done() {
		if err := scan.Advance(ctx, p); err != nil || !scan.Skipped() {
			return false, err
		}
	}
	if scan.Closing() == 0 || t.Drifts() {
		p.Since = 0
	}
	return true, p.Run(ctx)
}

// finish has the sink take the table's events from this visit's snapshot on.
func (s *seeder) finish(ctx context.Context, v *visit, seed *seedScan, need *delivery.Seed) error {
	if err := v.level(ctx, false); err != nil {
		return err
	}
	if err := errors.Join(s.forget(seed), s.log.Commit()); err != nil {
		return err
	}
	return need.Done(s.log.Seq())
}

// notices returns what sinks have missed of tables that were dropped or renamed.
func (s *seeder) notices() []delivery.Notice {
	// A name that a captured table has is cleared by that table's seed.
	taken := sync.OnceValue(func() map[[2]string]bool {
		names := map[[2]string]bool{}
		for _, t := range slices.Concat(s.tables.Sources(), s.catalog.all) {
			names[[2]string{t.Schema, t.Name}] = true
		}
		return names
	})
	return s.sinks.Notices(func(shape *event.Shape) bool { return !taken()[[2]string{shape.Schema, shape.Name}] })
}

// sendNotices tells each sink that those tables are dropped. A renamed one is seeded
// under its new name, as a rename would mislead a sink that has missed several.
func (s *seeder) sendNotices(origin event.Origin) error {
	for _, notice := range s.notices() {
		err := s.log.For(notice.Audience, func() error {
			for _, shape := range notice.Tables {
				s.log.Append(&event.Record{Op: event.Schema, Shape: shape, Origin: origin, Detail: &event.Detail{Previous: shape, Dropped: true}})
			}
			return s.log.Commit()
		})
		if err != nil {
			return err
		}
		if err := notice.Done(s.log.Seq()); err != nil {
			return err
		}
	}
	return nil
}
