package registry

import (
	"context"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks"
)

// opSet has a bit for each event.Op.
type opSet uint8

func readOps(options *sinks.Options) (set opSet) {
	for _, name := range options.List("ops") {
		var op event.Op
		if op.UnmarshalText([]byte(name)) != nil {
			options.Invalid("ops", "a list from snapshot, insert, update, delete, truncate and schema")
		}
		set |= 1 << op
	}
	return set
}

// opFilter passes on only some operations.
type opFilter struct {
	stage
	ops  opSet
	kept []event.Record
}

func (f *opFilter) Write(ctx context.Context, batch *event.Batch) (uint64, error) {
	f.kept = f.kept[:0]
	for i := range batch.Records {
		if f.ops&(1<<batch.Records[i].Op) != 0 {
			f.kept = append(f.kept, batch.Records[i])
		}
	}
	filtered := *batch
	filtered.Records = f.kept
	return f.stage.Write(ctx, &filtered)
}
