package pgwake_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/pgwake/pgwake"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks"
)

// A consumer gets each table's current rows and then its changes, until it is
// interrupted. The next start goes on where this one stopped.
func Example() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	printer := pgwake.SinkFunc("printer", func(_ context.Context, e event.Event) error {
		fmt.Println(e.Op, e.Table, string(e.Key["id"]))
		return nil
	})
	stream, err := pgwake.Open(pgwake.Options{Source: os.Getenv("SOURCE"), Sinks: []sinks.Target{printer}})
	if err != nil {
		log.Fatal(err)
	}
	defer stream.Close()
	if err := stream.Run(ctx); err != nil {
		log.Fatal(err)
	}
}

// A nightly job brings a Postgres replica level with the source, and exits.
func ExampleStream_Sync() {
	replica, err := pgwake.SinkURL("replica=" + os.Getenv("REPLICA"))
	if err != nil {
		log.Fatal(err)
	}
	stream, err := pgwake.Open(pgwake.Options{
		Source:    os.Getenv("SOURCE"),
		Selection: &pgwake.Selection{Tables: []string{"orders"}, ExcludeColumns: []string{"orders.card"}},
		Sinks:     []sinks.Target{replica},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer stream.Close()
	summary, err := stream.Sync(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d copied, %d inserted, %d deleted\n", summary.Copied, summary.Inserted, summary.Deleted)
}

// auditFile is a sink that appends a line for each event, and syncs once a batch.
type auditFile struct{ file *os.File }

func (a auditFile) Write(_ context.Context, batch *event.Batch) (acknowledged uint64, err error) {
	var lines []byte
	for _, record := range batch.Records {
		lines = fmt.Appendln(lines, record.Op, record.Shape)
	}
	if _, err := a.file.Write(lines); err != nil {
		return 0, err
	}
	if err := a.file.Sync(); err != nil {
		return 0, err
	}
	return batch.Through, nil
}

func (a auditFile) Close() error { return a.file.Close() }

// A sink of one's own takes whole batches. The stream opens it again after each failure.
func Example_ownSink() {
	audit := sinks.Target{ID: "audit", Open: func(context.Context, sinks.Env) (sinks.Sink, error) {
		file, err := os.OpenFile("audit.log", os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
		if err != nil {
			return nil, err
		}
		return auditFile{file}, nil
	}}
	stream, err := pgwake.Open(pgwake.Options{Source: os.Getenv("SOURCE"), Sinks: []sinks.Target{audit}})
	if err != nil {
		log.Fatal(err)
	}
	defer stream.Close()
	if _, err := stream.Sync(context.Background()); err != nil {
		log.Fatal(err)
	}
}

// Errors that call for different handling have types of their own.
func Example_errors() {
	stream, err := pgwake.Open(pgwake.Options{Source: os.Getenv("SOURCE"), Mode: event.Logical, FailOnGap: true})
	if inUse, ok := errors.AsType[*pgwake.InUseError](err); ok {
		fmt.Println("the last job is still running:", inUse.Holder)
		return
	} else if err != nil {
		log.Fatal(err)
	}
	defer stream.Close()
	_, err = stream.Sync(context.Background())
	if gap, ok := errors.AsType[*pgwake.GapError](err); ok {
		fmt.Println("changes were missed:", gap.Cause)
	} else if errors.Is(err, pgwake.ErrTemporary) || errors.Is(err, pgwake.ErrIncomplete) {
		fmt.Println("the next job will try again:", err)
	} else if err != nil {
		log.Fatal(err)
	}
}

func ExampleDetect() {
	report, err := pgwake.Detect(context.Background(), pgwake.Options{Source: os.Getenv("SOURCE")})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("a stream would run in", report.Mode, "mode")
	for _, blocker := range report.Blockers(event.Logical) {
		fmt.Println("logical mode is ruled out:", blocker.Why)
	}
}
