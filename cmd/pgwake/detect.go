package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/pgwake/pgwake"
	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/cmd/pgwake/internal/config"
	"github.com/pgwake/pgwake/cmd/pgwake/internal/web"
	"github.com/pgwake/pgwake/detect"
	"github.com/pgwake/pgwake/event"
)

func (a *app) detect() *cobra.Command {
	command := &cobra.Command{
		Use:   "detect",
		Short: "Say which mode fits this database, and how to allow the others",
		Long: `Says which mode pgwake would pick, why each other mode is ruled out, and the exact
fix for this provider. It leaves nothing behind, on the source or on disk.`,
		Example: `  pgwake detect --source postgres://app@db/shop
  pgwake detect --source postgres://app@db/shop --sql --mode logical > for-the-dba.sql`,
	}
	asJSON := command.Flags().Bool("json", false, "print the report as JSON")
	asSQL := command.Flags().Bool("sql", false, "print what a DBA must run to allow --mode (default logical)")
	return a.command(command, config.Choosing|config.Method, func(ctx context.Context) error {
		if *asJSON && *asSQL {
			return usagef("give --json or --sql, not both")
		}
		report, _, err := a.examine(ctx, a.config.Name)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printReport(os.Stdout, jsonOf(report))
		case *asSQL:
			mode := a.config.Mode
			if mode == "" || mode == pgwake.Auto {
				mode = event.Logical
			}
			_, err := fmt.Print(asFlags(report.SQL(mode)))
			return err
		}
		return printReport(os.Stdout, report.WriteText)
	})
}

// examine probes the source for a stream of this name, and returns the verdict
// and the chosen tables.
func (a *app) examine(ctx context.Context, name string) (*detect.Report, []*catalog.Table, error) {
	conn, err := a.connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer conn.Close(ctx)
	tables, _, err := catalog.ReadInOwnTransaction(ctx, conn)
	if err != nil {
		return nil, nil, err
	}
	resolution, err := a.config.Selection.Resolve("", tables, catalog.Memory{})
	if err != nil {
		return nil, nil, err
	}
	request := detect.Request{Source: a.config.Source, Name: cmp.Or(name, pgwake.DefaultName), Plugin: a.config.Plugin, Excluded: map[uint32][]int16{}}
	for _, choice := range resolution.Choices {
		request.Tables = append(request.Tables, choice.Table)
		request.Excluded[choice.OID] = choice.Hidden()
	}
	facts, err := detect.Probe(ctx, conn, request)
	if err != nil {
		return nil, nil, err
	}
	return detect.Decide(facts), request.Tables, nil
}

// choose applies the settings' choice of tables to the source as it is now.
// explainModes gives the status page detect's verdict on each mode.
func (a *app) explainModes(ctx context.Context, name string) (verdicts []web.ModeVerdict, err error) {
	report, _, err := a.examine(ctx, name)
	if err != nil {
		return nil, err
	}
	for _, mode := range []event.Mode{event.Logical, event.Trigger, event.Xmin} {
		verdict := web.ModeVerdict{Mode: mode}
		for _, blocker := range report.Blockers(mode) {
			verdict.Blockers = append(verdict.Blockers, web.Blocker{Why: blocker.Why, Fix: blocker.Fix})
		}
		verdicts = append(verdicts, verdict)
	}
	return verdicts, nil
}
