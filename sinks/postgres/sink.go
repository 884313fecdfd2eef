package postgres

import (
	"cmp"
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/sinks"
)

const (
	// tablesPerTransaction bounds the tables that one transaction creates or
	// indexes: each takes several of the server's few thousand locks.
	tablesPerTransaction = 100
	// Batches of at least loadRows, of a copy or a backlog, share a transaction for
	// loadTime, as the server stands idle around each commit.
	loadRows = 5000
	loadTime = time.Second
)

// genericPlans spares the planner copies of the rows, which tell it nothing of a keyed statement.
const genericPlans = "set local plan_cache_mode = force_generic_plan"

// settings hold for each transaction.
var settings = []string{
	// Keyed statements must probe the index: a table that was just loaded has no
	// statistics, and a scan for each batch would make the work quadratic.
	"set local enable_seqscan = off",
	"set local enable_hashjoin = off",
	"set local enable_mergejoin = off",
	genericPlans,
	"set local xmloption = content",
	// DDL that waits for a reader makes all other readers queue behind it.
	"set local lock_timeout = '10s'",
	"select set_config('synchronous_commit', 'local', true) where current_setting('synchronous_commit') = 'off'",
}

// sink is one connection's worth of writing. After an error its memory no
// longer matches the replica, and it must be closed.
type sink struct {
	*session
	opts options
	env  sinks.Env
	self claimant
	book ledger
	// tables are this stream's by its number for them. byOID also has those that
	// earlier streams left in its ledger.
	tables map[uint32]*table
	byOID  map[uint32]*table
	// touched are the tables with changes that are not yet applied.
	touched []*table
	types   typeCache
	// srids are those that were looked up, and for what need.
	srids map[uint32]spatial
	// updates holds a statement's rows while others use arrays.
	arrays, updates arrays

	// prepared says that the first transaction's housekeeping is done.
	prepared bool
	// began is when the open transaction did, and zero if there is none.
	began time.Time
	// midway says that the last batch, which ended at through, was Open.
	midway  bool
	through uint64
	// announced counts the open transaction's schema events, and changed says
	// that it holds more than tables and copies of their rows.
	announced int
	changed   bool
	held      uint64

	// replicaRole says whether the role may be set, and is nil until that is tried.
	replicaRole *bool
	// sameDatabase is nil until the source has been asked.
	sameDatabase *bool
	due          time.Time
	// unsettled says that the batch being written has schema events or snapshots.
	unsettled bool
	// warned has the indexes and sequences whose failure is already logged.
	warned map[[3]string]bool
}

func open(ctx context.Context, opts options, env sinks.Env) (*sink, error) {
	self, err := newClaimant(ctx, opts, env)
	if err != nil {
		return nil, err
	}
	db, err := connect(ctx, opts.url)
	if err != nil {
		return nil, err
	}
	if env.Log == nil {
		env.Log = zap.NewNop()
	}
	s := &sink{session: db, opts: opts, env: env, self: self, srids: map[uint32]spatial{}}
	s.tables, s.byOID, s.warned = map[uint32]*table{}, map[uint32]*table{}, map[[3]string]bool{}
	s.book, err = db.readLedger(ctx, self)
	if err == nil && env.Rules != nil {
		err = env.Rules.Admit(ctx, s.book.Rules, s.book.Stream)
	}
	if err != nil {
		db.Close()
		return nil, err
	}
	if s.book.Stream == env.Stream {
		s.held = s.book.Seq
	}
	for _, t := range s.book.Tables {
		if s.book.Stream != env.Stream {
			t.ID = nil
		}
		if t.Gone {
			continue
		}
		t.spatial = spatialNeeds(t.State.Shape)
		s.byOID[t.OID] = t
		if t.ID != nil {
			s.tables[*t.ID] = t
		}
		if t.live() && (t.State.Loading || s.outdated(t)) {
			s.due = time.Now().Add(settleTime)
		}
	}
	return s, nil
}

// Cursor disowns a replica that has lost a table, so that it is seeded again.
func (s *sink) Cursor(context.Context) (seq uint64, ok bool, err error) {
	for _, t := range s.book.Tables {
		if t.Gone && t.live() && !s.prepared {
			s.env.Log.Warn("a table was dropped at the replica, which will be copied again", zap.Stringer("table", t.State.Shape))
			return 0, false, nil
		}
	}
	return s.held, s.book.Stream == s.env.Stream, nil
}

func (s *sink) Write(ctx context.Context, batch *event.Batch) (uint64, error) {
	before := s.held
	err := s.write(ctx, batch)
	if s.held == before && (err != nil || s.open()) {
		return 0, explain(err)
	}
	return s.held, explain(err)
}

func (s *sink) write(ctx context.Context, batch *event.Batch) error {
	bulk := len(batch.Records) >= loadRows &&
		!slices.ContainsFunc(batch.Records, func(record event.Record) bool { return record.Op == event.Schema })
	if s.open() && !s.midway && !bulk {
		if err := s.commit(ctx, s.through); err != nil {
			return err
		}
	}
	if !s.open() {
		if err := s.addLabels(ctx, batch); err != nil {
			return err
		}
		if err := s.begin(ctx, batch.Through); err != nil {
			return err
		}
	}
	for i := range batch.Records {
		record := &batch.Records[i]
		// Between the first copies of two tables there is nothing to keep whole.
		if record.Op == event.Schema && s.announced >= tablesPerTransaction && !s.changed &&
			i > 0 && batch.Records[i-1].Shape.Table != record.Shape.Table {
			if err := s.commit(ctx, batch.Records[i-1].Seq); err != nil {
				return err
			}
			if err := s.begin(ctx, batch.Through); err != nil {
				return err
			}
		}
		if err := s.take(ctx, record); err != nil {
			return err
		}
	}
	s.schedule()
	s.midway, s.through = batch.Open, batch.Through
	if batch.Open || bulk && (batch.More || !s.changed) && time.Since(s.began) < loadTime {
		if err := s.applyTouched(ctx, batch.Open); err != nil {
			return err
		}
		return s.dispatch(ctx) // the server works on while the next batch is read
	}
	return s.commit(ctx, batch.Through)
}

// take deals with one record. Rows wait in their table until it is applied.
func (s *sink) take(ctx context.Context, record *event.Record) (err error) {
	copying := record.Op == event.Schema || record.Op == event.Snapshot || record.Op == event.Truncate && record.TxID == 0
	s.changed, s.unsettled = s.changed || !copying, s.unsettled || copying
	t := s.tables[record.Shape.Table]
	switch {
	case record.Op == event.Schema && record.Detail != nil && record.Detail.Dropped:
		if t == nil {
			return nil
		}
		if err := s.applyTouched(ctx, false); err != nil {
			return err
		}
		t.State.Shape, t.State.Dropped = record.Shape, true
		return s.save(t)
	case record.Op == event.Schema, t == nil, t.State.Dropped,
		record.Op != event.Truncate && record.Shape.ID != t.State.Shape.ID:
		if t, err = s.announce(ctx, record.Shape); err != nil || record.Op == event.Schema {
			return err
		}
	}
	if record.Op == event.Truncate || t.inherited && record.Op == event.Snapshot {
		if err := s.empty(ctx, t); err != nil || record.Op == event.Truncate {
			return err
		}
	}
	t.inherited = false
	if t.spatial != nil {
		row := record.After
		if record.Op == event.Delete {
			row = record.Before
		}
		if err := s.provideForRow(ctx, t, row); err != nil {
			return err
		}
	}
	if t.pending.count == 0 && !t.parked {
		s.touched = append(s.touched, t)
	}
	t.pending.add(record)
	return nil
}

func (s *sink) open() bool { return !s.began.IsZero() }

// begin starts a transaction that is expected to end with the cursor at seq.
func (s *sink) begin(ctx context.Context, seq uint64) error {
	if err := pg.Begin(ctx, s.conn, pg.Write, settings...); err != nil {
		return err
	}
	s.began, s.announced, s.changed, s.about = time.Now(), 0, false, ""
	inherits := s.book.Stream != s.env.Stream
	if err := s.advance(&s.book, s.self, seq); err != nil || s.prepared {
		return err
	}
	s.prepared = true
	s.forgetGone(&s.book)
	if inherits {
		return s.takeOver()
	}
	// Oldest first, so that a type ends in its latest version.
	slices.SortFunc(s.book.Tables, func(a, b *table) int { return cmp.Compare(a.State.Shape.ID, b.State.Shape.ID) })
	for _, t := range s.book.Tables {
		if t.live() && !t.Gone && s.outdated(t) {
			if _, err := s.announce(ctx, t.State.Shape); err != nil {
				return err
			}
		}
	}
	return nil
}

// outdated reports whether the table was laid out under other options.
func (s *sink) outdated(t *table) bool {
	return t.State.Schema != s.opts.schemaFor(t.State.Shape.Schema) || t.State.DeletedAt != s.opts.deletedAt
}

func (s *sink) commit(ctx context.Context, seq uint64) error {
	if err := s.applyTouched(ctx, false); err != nil {
		return err
	}
	s.about = ""
	s.saveRules()
	if seq != s.book.Seq {
		if err := s.advance(&s.book, s.self, seq); err != nil {
			return err
		}
	}
	if err := s.exec(ctx, "commit"); err != nil {
		return err
	}
	s.began, s.held = time.Time{}, seq
	return nil
}
