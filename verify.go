package pgwake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"go.uber.org/zap"

	"github.com/pgwake/pgwake/internal/capture"
	"github.com/pgwake/pgwake/internal/delivery"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/reconcile/verify"
	"github.com/pgwake/pgwake/sinks"
)

// VerifyRequest says which Postgres sink to compare with the source.
type VerifyRequest struct {
	// SinkID may be empty if there is only one.
	SinkID string
	// Repair mends what differs, and compares again. The report is of what was
	// mended, and says Repaired, or else of what still differs.
	Repair bool
}

// Verify brings a Postgres sink up to date, and compares it with the source.
func (s *Stream) Verify(ctx context.Context, request VerifyRequest) (report *VerifyReport, err error) {
	target, err := pickReplica(s.options.Sinks, request.SinkID)
	if err != nil {
		return nil, err
	}
	if s.capture.Board().State().ID == "" {
		return nil, capture.NoStream(s.options.StateDir)
	}
	// A copy made for the occasion would prove nothing, and hide what was wrong.
	if err := s.sinks.Recognize(target); err != nil {
		return nil, fmt.Errorf("%w; give Options.Sinks as sync has it, with its NAME= and #options", err)
	}
	v := verifier{capture: s.capture, sinks: s.sinks, target: target, patience: s.options.RetryFor}
	err = s.whileOpen(ctx, func(ctx context.Context) (err error) {
		report, err = v.compare(ctx)
		if err == nil && request.Repair && report.Differs() {
			report, err = v.repair(ctx, report)
		}
		return err
	})
	return report, err
}

func pickReplica(targets []sinks.Target, id string) (sinks.Target, error) {
	replicas := slices.DeleteFunc(slices.Clone(targets), func(t sinks.Target) bool { return t.Replica == nil || id != "" && t.ID != id })
	switch len(replicas) {
	case 1:
		return replicas[0], nil
	case 0:
		return sinks.Target{}, errors.New("there is no such Postgres sink to compare with; give Options.Sinks postgres://…, or the name of one that the running stream has")
	}
	return sinks.Target{}, fmt.Errorf("there are %d Postgres sinks; pick one, as in VerifyRequest.SinkID %s", len(replicas), replicas[0].ID)
}

// verifier compares one of a stream's sinks with the source, beside capture.
type verifier struct {
	capture  *capture.Supervisor
	sinks    *delivery.Dispatcher
	target   sinks.Target
	patience time.Duration
}

func (v verifier) drain(ctx context.Context) error {
	return v.sinks.Drain(ctx, v.target.ID, v.patience)
}

// deliver carries out a command, and returns once the sink has its work and all that was committed before.
func (v verifier) deliver(ctx context.Context, command capture.Command) error {
	// A sink that is not open yet may turn out to need seeding.
	if err := v.drain(ctx); err != nil {
		return err
	}
	if err := v.capture.Do(ctx, command); err != nil {
		return err
	}
	return v.drain(ctx)
}

func (v verifier) compare(ctx context.Context) (*verify.Report, error) {
	listing := capture.CatchUp{Sink: v.target.ID}
	if err := v.deliver(ctx, &listing); err != nil {
		return nil, err
	}
	tables := slices.DeleteFunc(listing.Tables, func(t verify.Table) bool { return v.target.Wants != nil && !v.target.Wants(t.Shape) })
	replica, err := v.target.Replica(ctx, v.capture.Env())
	if err != nil {
		return nil, err
	}
	defer replica.Close()
	source, err := v.capture.Board().Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer pg.Close(source)
	catchUp := func(ctx context.Context) error { return v.deliver(ctx, &capture.CatchUp{Sink: v.target.ID}) }
	report, err := compareTables(ctx, source, replica, tables, catchUp)
	if err != nil {
		return nil, err
	}
	for i, found := range report.Tables {
		if !found.Uncompared() {
			continue
		}
		if err := v.compareFrozen(ctx, replica.Conn(), tables[i], found); err != nil {
			return nil, fmt.Errorf("no row of %s could be compared: %w", found.Table, err)
		}
	}
	report.Equal = !report.Differs()
	return report, nil
}

func (v verifier) repair(ctx context.Context, found *verify.Report) (*verify.Report, error) {
	if err := v.deliver(ctx, &capture.Repair{CatchUp: capture.CatchUp{Sink: v.target.ID}, Report: found}); err != nil {
		return nil, err
	}
	if after, err := v.compare(ctx); err != nil || after.Differs() {
		return after, err
	}
	found.Repaired = true
	return found, nil
}

func compareTables(ctx context.Context, source *pgx.Conn, replica sinks.Replica, tables []verify.Table, catchUp func(context.Context) error) (_ *verify.Report, err error) {
	for i := range tables {
		if tables[i].ReplicaFrom, err = replica.Relation(ctx, tables[i].Shape); err != nil {
			return nil, err
		}
	}
	return verify.Tables(ctx, verify.Sides{Source: source, Replica: replica.Conn(), CatchUp: catchUp}, tables)
}

// compareFrozen settles the report of a table whose rows are all written faster than
// the replica catches up, so that none ever stands still. The log is held at one
// snapshot until the replica has got there.
func (v verifier) compareFrozen(ctx context.Context, replica *pgx.Conn, table verify.Table, report *verify.TableReport) error {
	frozen, thawed := make(chan verify.RowHashes), make(chan struct{})
	thaw := sync.OnceFunc(func() { close(thawed) })
	defer thaw()
	answer := make(chan error, 1)
	go func() { answer <- v.capture.Do(ctx, &capture.Freeze{Table: table, Frozen: frozen, Thawed: thawed}) }()
	var atSource, atReplica verify.RowHashes
	select {
	case err := <-answer:
		return err
	case atSource = <-frozen:
	}
	err := v.drain(ctx)
	if err == nil {
		err = pg.Within(ctx, replica, pg.Read, func() (err error) {
			atReplica, err = verify.HashRows(ctx, replica, table.Shape, table.ReplicaFrom)
			return err
		})
	}
	thaw()
	if err := errors.Join(err, <-answer); err != nil {
		return err
	}
	report.Settle(atSource, atReplica)
	return nil
}

// VerifyStateless compares the source with a replica whose stream has no state
// folder here, as after a cron job without a disk.
//
// It only reads. Opening a new stream would be simpler, but that adopts the
// replica, and so mends the very differences that were to be reported. Nothing
// brings the replica up to date, so changes since its last sync count too.
func VerifyStateless(ctx context.Context, options Options, target sinks.Target) (*VerifyReport, error) {
	if _, err := pickReplica([]sinks.Target{target}, ""); err != nil {
		return nil, err
	}
	name := cmp.Or(options.Name, DefaultName)
	connect := func(ctx context.Context) (*pgx.Conn, error) { return pg.Connect(ctx, options.Source, name) }
	replica, err := target.Replica(ctx, sinks.Env{Name: name, Source: connect, Log: cmp.Or(options.Log, zap.NewNop())})
	if err != nil {
		return nil, err
	}
	defer replica.Close()
	holdings, err := replica.Holdings(ctx)
	if err != nil {
		return nil, err
	}
	if holdings == nil {
		return nil, fmt.Errorf("%s holds nothing of stream %q; check Options.Name, or run `Stream.Sync` first", target.ID, name)
	}
	source, err := connect(ctx)
	if err != nil {
		return nil, err
	}
	defer pg.Close(source)
	tables, err := capture.HeldTables(ctx, source, options.Selection, target, holdings)
	if err != nil {
		return nil, err
	}
	report, err := compareTables(ctx, source, replica, tables, func(context.Context) error { return nil })
	if err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(report.Tables, (*verify.TableReport).Uncompared); at >= 0 {
		return nil, fmt.Errorf("no row of %s held still long enough to be compared; run verify with the stream's Options.StateDir", report.Tables[at].Table)
	}
	return report, nil
}
