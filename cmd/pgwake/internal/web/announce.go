package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/prometheus/client_golang/prometheus"
)

const (
	pingTimeout = 10 * time.Second
	pingTries   = 3
)

// WriteMetrics replaces a file with the stream's metrics, at one stroke, for
// node_exporter's textfile collector.
func (m *Monitor) WriteMetrics(path string) error {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m)
	return prometheus.WriteToTextfile(path, registry)
}

// Ping tells a dead man's switch how a run ended: it gets the URL, with /fail
// added to its path if the run failed. Errors leave out the URL, which is a secret.
func Ping(ctx context.Context, target *url.URL, failed bool) error {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	if failed {
		target = target.JoinPath("fail")
	}
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, get(ctx, target) }, backoff.WithMaxTries(pingTries))
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}

func get(ctx context.Context, target *url.URL) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("%s answered %s", target.Host, response.Status)
	}
	return nil
}
