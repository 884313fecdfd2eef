package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/pgwake/pgwake"
	"github.com/pgwake/pgwake/cmd/pgwake/internal/config"
	"github.com/pgwake/pgwake/detect"
)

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
		if _, err := a.options(a.config.Sinks...); err != nil {
			return err
		}
		report, err := a.examine(ctx, a.config.Options.Name)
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
		"Settings of pgwake for " + pgwake.DescribeSource(a.config.Options.Source), "",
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
