package main

import (
	"github.com/pgwake/pgwake"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/sinks/registry"
)

var stdoutSpec = sinks.Spec{URL: "stdout"}

// options returns the options of a command that keeps the stream's own mode and
// selection. If the stream is stopped it delivers to specs; a running one has its own sinks.
func (a *app) options(specs ...sinks.Spec) (pgwake.Options, error) {
	options := a.config.Options
	options.Existing = true
	options.Log = a.log
	for _, spec := range specs {
		target, err := registry.Target(spec, registry.Defaults{Format: a.config.Format, WebhookSecret: a.config.WebhookSecret})
		if err != nil {
			return options, usageError{err}
		}
		options.Sinks = append(options.Sinks, target)
	}
	return options, asUsage(options.Check())
}

// captureOptions returns the options of a sync or run, which define the stream.
func (a *app) captureOptions() (pgwake.Options, error) {
	options, err := a.options(a.captureSinks()...)
	if err != nil {
		return options, err
	}
	options.Existing = false
	options.Mode = a.config.Mode
	options.Selection = &a.config.Selection
	return options, asUsage(options.Check())
}

// captureSinks returns the sinks of a sync or run.
func (a *app) captureSinks() []sinks.Spec {
	if len(a.config.Sinks) == 0 {
		return []sinks.Spec{stdoutSpec}
	}
	return a.config.Sinks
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
