package main

import (
	"context"
	"fmt"
	"os"

	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/sinks/registry"
)

var stdoutSpec = sinks.Spec{URL: "stdout"}

// options returns the engine's options for a command that keeps the stream's
// own mode and choice of tables, and delivers to specs.
func (a *app) options(specs []sinks.Spec) (pgwake.Options, error) {
	c := a.config
	options := pgwake.Options{
		Source: c.Source, StateDir: c.State, Name: c.Name, MaskKey: c.MaskKey,
		NoSnapshot: c.NoSnapshot, Interval: c.Interval,
		FailOnGap: c.OnGap == "fail", AcceptNewSource: c.AcceptNewSource, AcceptWider: c.AcceptWider, Reset: c.Reset,
		Plugin: c.Plugin, TemporarySlot: c.Slot == "temporary", ReconnectEvery: c.ReconnectEvery,
		MaxWAL: c.MaxWAL, MaxQueue: c.MaxQueue, MaxLog: c.MaxLog, Retain: c.Retain, RetryFor: c.RetryFor,
		Existing: true, Reconcile: pgwake.Never, Log: a.log,
	}
	if c.RetryFor == 0 {
		options.RetryFor = -1
	}
	if c.Reconcile != nil {
		options.Reconcile = c.Reconcile
	}
	seen := map[string]bool{}
	for _, spec := range specs {
		target, err := a.target(spec)
		if err != nil {
			return options, err
		}
		if seen[target.ID] {
			return options, usagef("two sinks are both known as %s; name each, as in --sink a=URL --sink b=URL", target.ID)
		}
		seen[target.ID] = true
		options.Sinks = append(options.Sinks, target)
	}
	return options, nil
}

func (a *app) target(spec sinks.Spec) (sinks.Target, error) {
	target, err := registry.Target(spec, registry.Defaults{Format: a.config.Format, WebhookSecret: a.config.WebhookSecret, Stdout: os.Stdout})
	if err != nil {
		return target, usageError{err}
	}
	return target, nil
}

// captureSinks returns the sinks of a sync or run.
func (a *app) captureSinks() []sinks.Spec {
	if len(a.config.Sinks) == 0 {
		return []sinks.Spec{stdoutSpec}
	}
	return a.config.Sinks
}

// captureOptions returns the options of a sync or run, which say what the stream is.
func (a *app) captureOptions() (pgwake.Options, error) {
	if len(a.config.Selection.Hash) > 0 && a.config.MaskKey == "" {
		return pgwake.Options{}, usagef("--hash needs a key: set PGWAKE_MASK_KEY to a long random text, and keep it")
	}
	options, err := a.options(a.captureSinks())
	options.Existing = false
	options.Mode = a.config.Mode
	options.Selection = &a.config.Selection
	return options, err
}

// existingOptions returns the options of a command that makes no stream.
func (a *app) existingOptions(specs []sinks.Spec) (pgwake.Options, error) {
	options, err := a.options(specs)
	if err == nil && !pgwake.Exists(options.StateDir) {
		err = fmt.Errorf("there is no stream in %s; give its folder with --state, or start one with `pgwake sync` or `pgwake run`", options.StateDir)
	}
	return options, err
}

// namedSink reads a --sink that picks a sink: a configured one's name or id, or else a URL.
func (a *app) namedSink(text string) (sinks.Spec, error) {
	for _, spec := range a.config.Sinks {
		if spec.ID() == text {
			return spec, nil
		}
	}
	return sinks.ParseSpec(text)
}

func (a *app) connect(ctx context.Context) (*pgx.Conn, error) {
	return pg.Connect(ctx, a.config.Source, "inspect")
}
