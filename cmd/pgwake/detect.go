package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pgwake/pgwake"
	"github.com/pgwake/pgwake/cmd/pgwake/internal/config"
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
		report, err := a.examine(ctx, a.config.Options.Name)
		if err != nil {
			return err
		}
		if !*asSQL {
			return printReport(report, *asJSON, asFlags)
		}
		mode := a.config.Mode
		if mode == "" || mode == pgwake.Auto {
			mode = event.Logical
		}
		_, err = fmt.Print(asFlags(report.SQL(mode)))
		return err
	})
}

// examine returns the verdict on the source, for a stream of this name.
func (a *app) examine(ctx context.Context, name string) (*detect.Report, error) {
	options := a.config.Options
	options.Name = name
	options.Selection = &a.config.Selection
	return pgwake.Detect(ctx, options)
}
