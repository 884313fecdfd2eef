package main

import (
	"context"
	"fmt"
	"os"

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
		report, err := a.examine(ctx, a.options.Name)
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
	options := a.options
	options.Name = name
	options.Selection = &a.config.Selection
	return pgwake.Detect(ctx, options)
}

const listedTables = 20

func (a *app) initialize() *cobra.Command {
	command := &cobra.Command{
		Use:   "init",
		Short: "Write a commented pgwake.toml for this source",
		Long: `Examines the source and writes pgwake.toml, or the file that --config names. The
settings given here are in force in it, without passwords; the rest are comments.`,
		Example: `  pgwake init --source postgres://app@db/shop --sink file:events.jsonl`,
	}
	force := command.Flags().Bool("force", false, "replace the file if it exists")
	return a.command(command, captureGroups|config.Service, func(ctx context.Context) error {
		path := config.Path(a.configPath)
		if _, err := os.Lstat(path); err == nil && !*force {
			return fmt.Errorf("%s exists already; --force replaces it", path)
		}
		if _, err := a.withSinks(a.options, a.config.Sinks...); err != nil {
			return err
		}
		report, err := a.examine(ctx, a.options.Name)
		if err != nil {
			return err
		}
		text, stripped, err := a.config.Template(a.describeSource(report))
		if err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			return err
		}
		a.log.Info("wrote " + path)
		if stripped {
			a.log.Warn("passwords were left out: use ~/.pgpass, password-file, or ${VARIABLE} in a URL")
		}
		return nil
	})
}

// describeSource returns the comment with which the file begins.
func (a *app) describeSource(report *detect.Report) []string {
	notes := []string{
		"Settings of pgwake for " + pgwake.DescribeSource(a.options.Source), "",
		fmt.Sprintf("`pgwake run` would pick %s mode: %s", report.Mode, asFlags(report.Why)),
		fmt.Sprintf("`pgwake sync` would pick %s mode: %s", report.ScheduledMode, asFlags(report.ScheduledWhy)),
		"", fmt.Sprintf("Tables captured: %d", len(report.Tables)),
	}
	for i, table := range report.Tables {
		if i == listedTables {
			return append(notes, "  …")
		}
		notes = append(notes, "  "+table.Schema+"."+table.Name)
	}
	return notes
}
