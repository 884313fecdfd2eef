package webhook

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/sinks/format"
	"github.com/pgwake/pgwake/sinks/internal/remote"
)

const headerPrefix = "header."

type config struct {
	id       string
	url      *url.URL
	format   format.Options
	header   http.Header
	keys     signingKeys
	timeout  time.Duration
	tls      *tls.Config
	splitter remote.Splitter
}

// Target returns the sink for an http or https URL. It signs with secret
// unless the sink has its own, and not at all if both are empty.
func Target(spec sinks.Spec, encoding format.Options, secret string) (sinks.Target, error) {
	endpoint, err := url.Parse(spec.URL)
	if err != nil || endpoint.Hostname() == "" {
		return sinks.Target{}, fmt.Errorf("sink %s is not a valid URL; write it as https://host/path", spec.ID())
	}
	options := spec.Read()
	c := config{
		id: spec.ID(), url: endpoint, format: encoding,
		header:  readHeader(options, encoding.Format),
		timeout: remote.Timeout(options),
		tls:     remote.TLS(options, false),
		splitter: remote.Splitter{
			MaxMessages: options.Int("batch", 1000, 1, 1_000_000),
			// The splitter counts each message's comma or bracket, but not the first bracket.
			MaxBytes: int(options.Size("batch-bytes", 1_000_000)) - 1,
		},
	}
	if c.keys, err = parseSecrets(options.Secret("secret", secret)); err != nil {
		return sinks.Target{}, fmt.Errorf("sink %s: %w", spec.ID(), err)
	}
	return sinks.Target{Open: c.open}, options.Err()
}

func readHeader(options *sinks.Options, formatName string) http.Header {
	header := http.Header{"Content-Type": {format.MediaType(formatName, true)}, "User-Agent": {"pgwake"}}
	for _, option := range options.Prefixed(headerPrefix) {
		name, value := strings.TrimPrefix(option, headerPrefix), options.Secret(option, "")
		if name == "" || strings.ContainsAny(name, " :") || strings.ContainsFunc(name+value, unicode.IsControl) {
			options.Invalid(option, "an HTTP header on one line")
		}
		header.Set(name, value)
	}
	return header
}

func (c config) open(_ context.Context, env sinks.Env) (sinks.Sink, error) {
	encoder, err := format.New(c.format, env)
	if err != nil {
		return nil, err
	}
	client := &http.Client{
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, TLSClientConfig: c.tls.Clone(),
			ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute,
		},
		Timeout: c.timeout,
		// A redirect would turn the POST into a GET that answers 200, or send
		// the rows and the secrets to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &sink{config: c, sender: remote.Sender(c.id, env), encoder: encoder, client: client}, nil
}
