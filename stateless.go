package pgwake

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/reconcile"
	"github.com/pgwake/pgwake/reconcile/verify"
	"github.com/pgwake/pgwake/sinks"
)

// VerifyStateless compares the source with a replica whose
// stream has no state folder here, as after a cron job without a disk.
//
// It only reads. Opening a new stream would be simpler, but that adopts the
// replica, and so mends the very differences that were to be reported. Nothing
// brings the replica up to date, so changes since its last sync count too.
func VerifyStateless(ctx context.Context, options Options, target sinks.Target) (*verify.Report, error) {
	options.Existing = true
	options, err := options.normalized()
	if err != nil {
		return nil, err
	}
	name := cmp.Or(options.Name, DefaultName)
	connect := func(ctx context.Context) (*pgx.Conn, error) { return pg.Connect(ctx, options.Source, name) }
	replica, err := target.Replica(ctx, sinks.Env{Name: name, Source: connect, Log: options.Log})
	if err != nil {
		return nil, err
	}
	defer replica.Close()
	holdings, err := replica.Holdings(ctx)
	if err != nil {
		return nil, err
	}
	if holdings == nil {
		return nil, fmt.Errorf("%s holds nothing of stream %q; check --name, or run `pgwake sync` first", target.ID, name)
	}
	source, err := connect(ctx)
	if err != nil {
		return nil, err
	}
	defer pg.Close(source)
	choices, err := chooseAsReplica(ctx, source, options, holdings)
	if err != nil {
		return nil, err
	}
	held := map[[2]string]*event.Shape{}
	for _, shape := range holdings.Tables {
		held[[2]string{shape.Schema, shape.Name}] = shape
	}

	var tables []verify.Table
	for _, choice := range choices {
		if target.Wants != nil && !target.Wants(choice.Shape()) {
			continue
		}
		table := verify.Table{Shape: held[[2]string{choice.Schema, choice.Name}]}
		if table.SourceFrom, err = sourceRelation(choice, table.Shape); err != nil {
			return nil, fmt.Errorf("%w; run `pgwake sync` first, and give verify the same tables and columns", err)
		}
		if table.ReplicaFrom, err = replica.Relation(ctx, table.Shape); err != nil {
			return nil, err
		}
		table.Excluded = choice.Beyond(table.Shape)
		tables = append(tables, table)
	}
	report, err := verify.Tables(ctx, verify.Sides{Source: source, Replica: replica.Conn(), CatchUp: func(context.Context) error { return nil }}, tables)
	if err != nil {
		return nil, err
	}
	for _, found := range report.Tables {
		if found.Uncompared() {
			return nil, fmt.Errorf("no row of %s held still long enough to be compared; run verify with the stream's --state", found.Table)
		}
	}
	return report, nil
}

// chooseAsReplica chooses tables with the replica's memory of where rules have gone.
func chooseAsReplica(ctx context.Context, source *pgx.Conn, options Options, holdings *sinks.Holdings) ([]catalog.Choice, error) {
	memory, err := decodeRules(holdings.Rules)
	if err != nil {
		return nil, err
	}
	server, err := describeServer(ctx, source)
	if err != nil {
		return nil, err
	}
	tables, _, err := catalog.ReadInOwnTransaction(ctx, source)
	if err != nil {
		return nil, err
	}
	resolution, err := options.selection(memory).Resolve(server.Identity, tables, memory)
	if err != nil {
		return nil, err
	}
	return resolution.Choices, nil
}

// sourceRelation returns SQL for the chosen rows, if the replica's shape has the same columns.
func sourceRelation(choice catalog.Choice, shape *event.Shape) (string, error) {
	if shape == nil {
		return "", fmt.Errorf("the replica has no copy of %s", choice.Table)
	}
	var chosen []string
	for _, column := range choice.Columns {
		if choice.Treatments[column.Attnum] != catalog.Exclude {
			chosen = append(chosen, pg.Ident(column.Name))
		}
	}
	if !slices.Equal(chosen, columnNames(shape)) {
		return "", fmt.Errorf("the replica's copy of %s has other columns", choice.Table)
	}
	return reconcile.Source{From: choice.From(), Columns: chosen, Filter: choice.Filter}.Relation(chosen), nil
}
