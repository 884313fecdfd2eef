package main

import (
	"context"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/pgwake/pgwake"
	"github.com/pgwake/pgwake/cmd/pgwake/internal/config"
	"github.com/pgwake/pgwake/cmd/pgwake/internal/control"
	"github.com/pgwake/pgwake/parse"
	"github.com/pgwake/pgwake/sinks"
)

func (a *app) replay() *cobra.Command {
	command := &cobra.Command{
		Use:   "replay --from SEQ|TIME",
		Short: "Print retained events, or send them again to one sink",
		Long: `Prints the events that the log still has (see run's --retain), or sends them again
to one sink, with their original ids. The stream may be running or stopped.`,
		Example: `  pgwake replay --from 1200
  pgwake replay --from 2027-01-02T06:00:00Z --sink https://example.com/hook
  pgwake replay --from 2h --format debezium`,
	}
	from := command.Flags().String("from", "", "the first event, as `SEQ|TIME`: a seq, a time (UTC unless it has a zone) or an age such as 2h")
	picks := command.Flags().StringArray("sink", nil, "where to send them: a configured `SINK`'s name, or a URL (default stdout)")
	return a.command(command, config.Delivery, func(ctx context.Context) (err error) {
		replay := control.ReplayArgs{Format: a.config.Format, WebhookSecret: a.config.WebhookSecret}
		if replay.ReplayRequest, err = parseFrom(*from, time.Now()); err != nil {
			return err
		}
		if replay.Sink, err = a.replaySink(*picks); err != nil {
			return err
		}
		err = control.Replay.Call(ctx, a.options, replay, os.Stdout)
		if replay.Sink.Scheme() == "stdout" && errors.Is(err, syscall.EPIPE) {
			return nil // the reader has had enough, as head does
		}
		return err
	})
}

func parseFrom(text string, now time.Time) (pgwake.ReplayRequest, error) {
	if seq, err := strconv.ParseUint(text, 10, 64); err == nil {
		return pgwake.ReplayRequest{From: seq}, nil
	}
	if age, err := parse.Duration(text); err == nil {
		return pgwake.ReplayRequest{Since: now.Add(-age)}, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if since, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return pgwake.ReplayRequest{Since: since}, nil
		}
	}
	return pgwake.ReplayRequest{}, usagef("replay needs --from: a seq such as 1200, a time such as 2027-01-02T06:00:00Z, or an age such as 2h")
}

func (a *app) replaySink(picks []string) (spec sinks.Spec, err error) {
	switch len(picks) {
	case 0:
		spec = stdoutSpec
	case 1:
		if spec, err = a.namedSink(picks[0]); err != nil {
			return spec, usagef("--sink is no configured sink's name, and %w", err)
		}
	default:
		return spec, usagef("replay sends to one --sink at a time")
	}
	// A running stream has a working directory of its own.
	if scheme := spec.Scheme(); (scheme == "file" || scheme == "tiles") && spec.Path() != "" {
		path, err := filepath.Abs(spec.Path())
		if err != nil {
			return spec, err
		}
		spec.Name = spec.ID()
		spec.URL = scheme + ":" + (&url.URL{Path: path}).EscapedPath()
	}
	_, err = a.withSinks(a.options, spec) // a mistake in the sink's options is wrong usage here, not a failure there
	return spec, err
}
