package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/pgwake/pgwake/cmd/pgwake/internal/config"
	"github.com/pgwake/pgwake/status"
)

// version is set by the release build.
var version string

const (
	exitFailed = 1
	exitUsage  = 2
)

// memoryLimit makes the collector keep the process under 256 MB. The rest is
// for the binary, and for the moments when the limit is overshot.
const memoryLimit = 192 << 20

// usageError is a mistake in the command line or the settings.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// errDiffers fails a command whose report has already said why.
var errDiffers = errors.New("the source and the sink differ")

func main() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memoryLimit)
	}
	// A closed pipe must reach the stdout sink as an error, so that the stream
	// ends in order and marks nothing more as delivered.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(execute(ctx))
}

func execute(ctx context.Context) int {
	a := &app{console: newConsole(os.Stderr)}
	command, err := a.root().ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errDiffers):
		return exitFailed
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		err = errors.New("interrupted; nothing is lost, and the same command goes on from here")
	}
	// An argument that cobra repeats may be a URL in the wrong place.
	line := status.Printable(config.WithoutPasswords(strings.ReplaceAll(strings.TrimSpace(err.Error()), "\n", "; ")))
	if !a.started {
		line += " (see " + command.CommandPath() + " --help)"
	}
	if a.log != nil && a.config.LogFormat == "json" {
		a.log.Error(line)
	} else {
		fmt.Fprintln(a.console, "pgwake: "+line)
	}
	if _, wrongUsage := errors.AsType[usageError](err); wrongUsage || !a.started {
		return exitUsage
	}
	return exitFailed
}

// buildVersion falls back on what the Go toolchain recorded.
func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return "devel"
}
