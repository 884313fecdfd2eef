package main

import (
	"github.com/pgwake/pgwake"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/sinks/registry"
)

var stdoutSpec = sinks.Spec{URL: "stdout"}

// withSinks returns options with the sinks that specs describe, once it has
// checked both. A stream that is running already has its own sinks, and ignores these.
func (a *app) withSinks(options pgwake.Options, specs ...sinks.Spec) (pgwake.Options, error) {
	for _, spec := range specs {
		target, err := registry.Target(spec, a.config.Defaults)
		if err != nil {
			return options, usageError{err}
		}
		options.Sinks = append(options.Sinks, target)
	}
	if err := options.Check(); err != nil {
		return options, usageError{err}
	}
	return options, nil
}

// captureOptions returns the options of a sync or run, which define the stream.
func (a *app) captureOptions() (pgwake.Options, error) {
	options := a.options
	options.Existing = false
	options.Mode = a.config.Mode
	options.Selection = &a.config.Selection
	return a.withSinks(options, a.captureSinks()...)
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
