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
	"github.com/pgwake/pgwake/sinks/postgres/internal/metadata"
	"github.com/pgwake/pgwake/sinks/postgres/internal/pipeline"
	"github.com/pgwake/pgwake/sinks/postgres/internal/schema"
)

const (
	// tablesPerTransaction bounds the tables that one transaction creates or
	// indexes: each takes several of the server's few thousand locks.
	tablesPerTransaction = 100
	// Batches of at least bulkRecords, of a copy or a backlog, share a transaction
	// for bulkTime, as the server stands idle around each commit.
	bulkRecords = 5000
	bulkTime    = time.Second
)

// sink groups batches into transactions on one connection. After an error its
// memory no longer matches the replica, and it must be closed.
type sink struct {
	db      *pipeline.Conn
	meta    *metadata.Store
	schema  schema.Schema
	applier *applier
	opts    options
	// rules is nil outside a stream.
	rules sinks.Rules
	log   *zap.Logger

	// tx is nil between transactions.
	tx *transaction
	// committed is the seq through which the replica has everything.
	committed uint64
	// outdated are the tables that the first transaction must lay out under new options.
	outdated []*schema.Table
	due      time.Time
}

type transaction struct {
	began time.Time
	// through ends the last batch, and midway says that a source transaction goes on after it.
	through      uint64
	midway       bool
	schemaEvents int
	// hasChanges says that it holds more than tables and copies of their rows.
	hasChanges bool
}

func open(ctx context.Context, opts options, env sinks.Env) (sinks.Sink, error) {
	db, claimant, err := connect(ctx, opts, env)
	if err != nil {
		return nil, err
	}
	meta, err := metadata.Read(ctx, db, claimant)
	err = explain(err)
	if err == nil && env.Rules != nil {
		err = env.Rules.Admit(ctx, meta.Rules, meta.Stream)
	}
	if err != nil {
		pg.Close(db.Raw)
		return nil, err
	}
	s := &sink{db: db, meta: meta, opts: opts, rules: env.Rules, log: cmp.Or(env.Log, zap.NewNop())}
	if meta.Ours() {
		s.committed = meta.Seq
	} else {
		meta.Inherit()
	}
	s.schema = schema.New(schema.Config{
		DB: db, Inventory: &meta.Inventory, Source: env.Source, Log: s.log,
		SchemaFor: opts.schemaFor, DeletedAt: opts.deletedAt, Adopt: opts.adopt,
	})
	s.applier = newApplier(db, s.schema.Tables, s.schema.SRIDs)
	s.outdated = s.schema.Tables.Select(s.schema.Tables.Outdated)
	if len(s.outdated) > 0 || len(s.schema.Tables.Select(isLoading)) > 0 {
		s.due = time.Now().Add(quietTime)
	}
	return s, nil
}

// Close ends the connection, and with it any open transaction.
func (s *sink) Close() error {
	pg.Close(s.db.Raw)
	return nil
}

// Cursor disowns a replica that has lost a table, so that it is seeded again.
func (s *sink) Cursor(context.Context) (seq uint64, ok bool, err error) {
	for _, t := range s.meta.Tables {
		if t.Gone && t.Live() {
			s.log.Warn("a table was dropped at the replica, which will be copied again", zap.Stringer("table", t.Shape))
			return 0, false, nil
		}
	}
	return s.committed, s.meta.Ours(), nil
}

func (s *sink) Write(ctx context.Context, batch *event.Batch) (uint64, error) {
	before := s.committed
	s.write(ctx, batch)
	err := explain(s.db.Err())
	if s.committed == before && (err != nil || s.tx != nil) {
		return 0, err
	}
	return s.committed, err
}

func (s *sink) write(ctx context.Context, batch *event.Batch) {
	records := batch.Records
	bulk := len(records) >= bulkRecords && !slices.ContainsFunc(records, func(r event.Record) bool { return r.Op == event.Schema })
	if s.tx != nil && !s.tx.midway && !bulk {
		s.commit(ctx, s.tx.through)
	}
	if s.tx == nil {
		s.addLabels(ctx, records)
		s.begin(ctx, batch.Through)
	}
	heldOpen := s.tx.midway || batch.Open
	copying := false
	for i := 0; i < len(records) && s.db.Err() == nil; i++ {
		record := &records[i]
		if i > 0 && s.tx.shouldEndBetween(&records[i-1], record, heldOpen) {
			s.commit(ctx, records[i-1].Seq)
			s.begin(ctx, batch.Through)
		}
		if record.Op == event.Schema {
			s.tx.schemaEvents++
		}
		if isPartOfCopy(record) {
			copying = true
		} else {
			s.tx.hasChanges = true
		}
		s.applier.take(ctx, record)
	}
	s.schedule(copying)
	s.tx.through, s.tx.midway = batch.Through, batch.Open
	// A copy's transaction may stay open with no batch in sight, as a flush will end it.
	shared := bulk && (batch.More || !s.tx.hasChanges) && time.Since(s.tx.began) < bulkTime
	if !batch.Open && !shared {
		s.commit(ctx, batch.Through)
		return
	}
	s.applier.writeRows(ctx, batch.Open)
	s.db.Send(ctx) // The server works on while the next batch is read.
}

func isPartOfCopy(record *event.Record) bool {
	return record.Op == event.Schema || record.Op == event.Snapshot || record.Op == event.Truncate && record.TxID == 0
}

// shouldEndBetween reports whether the transaction has locked enough tables, and can
// commit without showing half of a source transaction. A copy or a seed starts only
// between those, with a schema event that replaces no shape. But if the stream holds
// the transaction open, it may be for a seed that readers must see whole.
func (tx *transaction) shouldEndBetween(last, next *event.Record, heldOpen bool) bool {
	if next.Op != event.Schema || tx.schemaEvents < tablesPerTransaction || last.Shape.Table == next.Shape.Table {
		return false
	}
	startsCopy := next.TxID == 0 && next.Detail != nil && next.Detail.Previous == nil
	return !tx.hasChanges || startsCopy && !heldOpen
}

// addLabels adds the records' new enum labels in a transaction of their own, as the
// one that adds a label may not use it. After a crash, an extra label harms no row.
func (s *sink) addLabels(ctx context.Context, records []event.Record) {
	grown := s.schema.Types.GrownEnums(records)
	if len(grown) == 0 {
		return
	}
	s.begin(ctx, s.committed)
	for stored, t := range grown {
		s.schema.Types.AddLabels(ctx, stored, t)
	}
	s.commit(ctx, s.committed)
}

// begin starts a transaction that is expected to end with the cursor at seq.
func (s *sink) begin(ctx context.Context, seq uint64) {
	s.db.Begin(ctx)
	s.tx = &transaction{began: time.Now(), through: seq}
	s.meta.Advance(seq)
	// Oldest first, so that a type ends in its latest version.
	slices.SortFunc(s.outdated, func(a, b *schema.Table) int { return cmp.Compare(a.Shape.ID, b.Shape.ID) })
	for _, t := range s.outdated {
		s.schema.Tables.Define(ctx, t.Shape)
	}
	s.outdated = nil
}

func (s *sink) commit(ctx context.Context, seq uint64) {
	s.applier.writeRows(ctx, false)
	s.db.About = ""
	if s.rules != nil {
		s.meta.SaveRules(s.rules.Current())
	}
	if seq != s.meta.Seq {
		s.meta.Advance(seq)
	}
	s.db.Exec(ctx, "commit")
	s.tx = nil
	if s.db.Err() == nil {
		s.committed = seq
	}
}
