package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pgwake/pgwake"
	"github.com/pgwake/pgwake/cmd/pgwake/internal/config"
	"github.com/pgwake/pgwake/cmd/pgwake/internal/control"
	"github.com/pgwake/pgwake/sinks"
)

func (a *app) verify() *cobra.Command {
	command := &cobra.Command{
		Use:   "verify",
		Short: "Compare the source with a Postgres sink",
		Long: `Compares the source with a Postgres sink by hashes, while writes go on, and names the
keys that differ. The exit status is 1 if any do, unless --repair mends them all.

Without a state folder it only reads, takes the tables from the flags or else
from the sink, and counts the changes since the last sync as differences.`,
		Example: `  pgwake verify --source postgres://app@db/shop --sink postgres://app@warehouse/shop
  pgwake verify --sink replica --repair`,
	}
	picks := command.Flags().StringArray("sink", nil, "the Postgres `SINK`, by name or URL (default the only one)")
	repair := command.Flags().Bool("repair", false, "mend the rows that differ")
	asJSON := command.Flags().Bool("json", false, "print the report as JSON")
	return a.command(command, config.Choosing, func(ctx context.Context) error {
		options, sinkID, err := a.verifyOptions(*picks)
		if err != nil {
			return err
		}
		var found *pgwake.VerifyReport
		if pgwake.Exists(options.StateDir) {
			found, err = control.Verify(ctx, options, pgwake.VerifyRequest{SinkID: sinkID, Repair: *repair})
		} else {
			found, err = a.verifyStateless(ctx, options, *repair)
		}
		if err != nil {
			return err
		}
		err = printReport(found, *asJSON, rewordHint)
		switch {
		case err != nil || !found.Differs() || found.Repaired:
			return err
		case *repair:
			return errors.New("differences remain after the repair; is something else writing to the sink?")
		}
		return errDiffers
	})
}

// rewordHint rewords only the one hint in verify's report, as the rest holds row keys.
func rewordHint(text string) string {
	const hint = "\n  TableReport.Keys "
	return strings.ReplaceAll(text, hint, asFlags(hint))
}

// verifyOptions returns options with the Postgres sinks alone, so that no events
// mix with the report, and the id of the one that was picked, if one was.
func (a *app) verifyOptions(picks []string) (options pgwake.Options, sinkID string, err error) {
	specs := a.config.Sinks
	if len(picks) > 0 {
		specs = nil
	}
	for _, pick := range picks {
		spec, err := a.namedSink(pick)
		switch {
		case err == nil:
			specs = append(specs, spec)
		case isName(pick):
			sinkID = pick // a running stream may know it
		default:
			return options, "", usagef("--sink: %w", err)
		}
	}
	if options, err = a.withSinks(a.options, specs...); err != nil {
		return options, "", err
	}
	options.Sinks = slices.DeleteFunc(options.Sinks, func(target sinks.Target) bool { return target.Replica == nil })
	if len(picks) > 0 && sinkID == "" {
		if len(options.Sinks) != 1 {
			return options, "", usagef("verify compares one Postgres sink: give one --sink postgres://…, or its name")
		}
		sinkID = options.Sinks[0].ID
	}
	return options, sinkID, nil
}

func (a *app) verifyStateless(ctx context.Context, options pgwake.Options, repair bool) (*pgwake.VerifyReport, error) {
	switch {
	case len(options.Sinks) != 1:
		return nil, fmt.Errorf("there is no stream in %s; give its folder with --state, or one --sink postgres://…", options.StateDir)
	case repair:
		return nil, fmt.Errorf("there is no stream in %s to repair through; give its folder with --state, or run `pgwake sync`, which adopts the replica and mends it", options.StateDir)
	}
	if a.config.Selection.Withholds() {
		options.Selection = &a.config.Selection
	}
	a.log.Info("without a state folder the replica is only read, so changes since its last sync count as differences")
	return pgwake.VerifyStateless(ctx, options, options.Sinks[0])
}

// isName reports whether text could be a sink's name, and so holds no password.
func isName(text string) bool {
	spec, err := sinks.ParseSpec(text + "=stdout")
	return err == nil && spec.Name == text
}
