package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"github.com/pgwake/pgwake"
	"github.com/pgwake/pgwake/cmd/pgwake/internal/config"
)

// app is what every command works with.
type app struct {
	console    *console
	configPath string
	// started is set once cobra has accepted the command line.
	started bool
	config  *config.Config
	log     *zap.Logger
	// options open the existing stream, with its own mode and selection and no sinks.
	options pgwake.Options
}

func (a *app) root() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "pgwake",
		Short: "Capture the changes in any Postgres database",
		Long: `pgwake captures the changes in a Postgres database by logical decoding, triggers
or polling, whichever the database allows, and emits the same events from each.

A flag beats its PGWAKE_* variable, which beats pgwake.toml.`,
		Example: `  pgwake detect --source postgres://app@db/shop
  pgwake run --source postgres://app@db/shop
  pgwake sync --source postgres://app@db/shop --sink postgres://app@warehouse/shop`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
		Args:          unknownCommand,
		RunE: func(*cobra.Command, []string) error {
			return usagef("give a command, such as detect, sync or run")
		},
	}
	root.SetVersionTemplate("pgwake {{.Version}}\n")
	root.SetFlagErrorFunc(suggestFlag)
	root.PersistentFlags().StringVar(&a.configPath, "config", "", "the settings `FILE` (default ./pgwake.toml, if there is one)")
	config.AddFlags(root.PersistentFlags(), config.General)
	root.AddCommand(a.detect(), a.sync(), a.run(), a.status(), a.migrate(), a.verify(), a.backfill(), a.replay(),
		a.forget(), a.teardown(), a.initialize())

	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		if command.Name() == "completion" {
			// Left alone, cobra answers an unknown shell with help and status 0.
			command.Args = cobra.ArbitraryArgs
			command.RunE = func(*cobra.Command, []string) error { return usagef("name a shell: bash, zsh, fish or powershell") }
		}
		for _, setting := range new(config.Config).Settings() {
			offer(command, setting.Name, setting.Choices)
		}
		offer(command, "to", config.Modes)
	}
	return root
}

// offer has the shell complete a flag with choices, if the command has that flag.
func offer(command *cobra.Command, flag string, choices []string) {
	if len(choices) > 0 {
		_ = command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
	}
}

// command completes a command with the flags of groups, after its own, and has
// it run do with the settings loaded.
func (a *app) command(command *cobra.Command, groups config.Group, do func(ctx context.Context) error) *cobra.Command {
	command.Flags().SortFlags = false
	config.AddFlags(command.Flags(), groups)
	if command.Args == nil {
		command.Args = noArguments
	}
	command.RunE = func(command *cobra.Command, _ []string) error {
		a.started = true
		if err := a.load(command); err != nil {
			return usageError{err}
		}
		return do(command.Context())
	}
	return command
}

func (a *app) load(command *cobra.Command) (err error) {
	var file config.File
	// init writes the file, and must be able to replace a broken one.
	if command.Name() != "init" {
		if file, err = config.ReadFile(a.configPath); err != nil {
			return err
		}
	}
	if a.config, err = config.Load(command.Flags(), file); err != nil {
		return err
	}
	a.log = newLogger(a.console, a.config.LogFormat, a.config.LogLevel)
	a.options = a.config.Options
	a.options.Existing = true
	a.options.Log = a.log
	for _, warning := range a.config.Warnings {
		a.log.Warn(warning)
	}
	return nil
}

func noArguments(command *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return nil
	case strings.ContainsAny(args[0], ":="):
		return fmt.Errorf("%s takes no arguments; a URL goes after --source or --sink", command.Name())
	}
	return fmt.Errorf("%s takes no arguments, but got %q; quote a value that holds spaces or *", command.Name(), args[0])
}

func unknownCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 || strings.ContainsAny(args[0], ":=") {
		return noArguments(root, args)
	}
	var names []string
	for _, command := range root.Commands() {
		names = append(names, command.Name())
	}
	return suggest(fmt.Errorf("unknown command %q", args[0]), args[0], names)
}

func suggestFlag(command *cobra.Command, err error) error {
	name, unknown := strings.CutPrefix(err.Error(), "unknown flag: ")
	if !unknown {
		return err
	}
	var names []string
	command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	return suggest(err, name, names)
}

func suggest(err error, name string, names []string) error {
	if near, distance := config.Nearest(name, names); distance <= 2 {
		return fmt.Errorf("%w; did you mean %s?", err, near)
	}
	return err
}
