package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"time"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/sinks/format"
	"github.com/pgwake/pgwake/sinks/internal/remote"
)

const (
	// maxAnswer is how much of an answer is read so as to reuse its connection.
	maxAnswer = 64 << 10
	// maxRetryAfter keeps a mistaken header from silencing the sink for days.
	maxRetryAfter = time.Hour
)

type sink struct {
	config
	sender   string
	encoder  format.Encoder
	messages format.Messages
	client   *http.Client
}

func (s *sink) Write(ctx context.Context, batch *event.Batch) (uint64, error) {
	if err := s.encoder.Encode(ctx, batch, &s.messages); err != nil {
		return 0, err
	}
	return s.splitter.Send(batch, &s.messages, func(from, to int) error {
		return s.post(ctx, batch.Stream, from, to)
	})
}

func (s *sink) post(ctx context.Context, stream string, from, to int) error {
	body := s.body(from, to)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url.String(), bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	request.Header = s.header.Clone()
	if host := s.header.Get("Host"); host != "" {
		request.Host = host
	}
	// A retry may hold more events than the first try did. The id names both
	// ends, so that a receiver which drops repeated ids does not drop those.
	first, last := s.messages.Records[from], s.messages.Records[to-1]
	s.keys.sign(request.Header, fmt.Sprintf("%s-%d-%d-%s", stream, first.Seq, last.Seq, s.sender), body)

	response, err := s.client.Do(request)
	if err != nil {
		return fmt.Errorf("no answer from %s: %w", s.url.Host, withoutAnswer(withoutURL(err)))
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxAnswer)
	if response.StatusCode/100 == 2 {
		return nil
	}
	return s.judge(response, sinks.Describe(stream, first))
}

// body is new each time, as net/http may go on reading it after an early answer.
func (s *sink) body(from, to int) []byte {
	start := s.messages.Ends[from] - len(s.messages.At(from)) - 1
	lines := s.messages.Lines[start:s.messages.Ends[to-1]]
	body := append(append(make([]byte, 0, len(lines)+1), '['), lines...)
	for _, end := range s.messages.Ends[from:to] {
		body[end-start] = ','
	}
	body[len(lines)] = ']'
	return body
}

// judge says what a failure means for a request that began with first.
func (s *sink) judge(response *http.Response, first string) error {
	code := response.StatusCode
	answered := fmt.Sprintf("%s answered %d %s", s.url.Host, code, http.StatusText(code))
	switch code {
	case http.StatusRequestEntityTooLarge:
		return &remote.UnfitError{Err: fmt.Errorf("%s; raise its limit on request bodies", answered)}
	case http.StatusBadRequest, http.StatusConflict, http.StatusUnprocessableEntity:
		return &remote.UnfitError{Err: fmt.Errorf("%s; mend the endpoint", answered)}
	case http.StatusMovedPermanently, http.StatusPermanentRedirect:
		return &sinks.RefusedError{Err: fmt.Errorf("%s to %s; redirects are not followed, so give the final URL", answered, first)}
	}
	if wait, ok := retryAfter(response.Header.Get("Retry-After")); ok {
		return &sinks.BusyError{Err: errors.New(answered), After: wait}
	}
	switch {
	case code/100 == 3:
		return fmt.Errorf("%s; redirects are not followed, so give the final URL", answered)
	case code == http.StatusNotFound, code == http.StatusRequestTimeout, code == http.StatusTooEarly,
		code == http.StatusTooManyRequests, code/100 != 4:
		// Proxies answer 404 while the service behind them is being replaced.
		return errors.New(answered)
	}
	return &sinks.RefusedError{Err: fmt.Errorf("%s to %s; check the sink's URL, headers and secret", answered, first)}
}

func retryAfter(value string) (time.Duration, bool) {
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter), seconds > 0
	}
	at, err := http.ParseTime(value)
	wait := min(time.Until(at), maxRetryAfter)
	return wait, err == nil && wait > 0
}

// withoutURL drops the URL from an error, as it may hold a token.
func withoutURL(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return withURL.Err
	}
	return err
}

var unreadable = regexp.MustCompile(`malformed|Location header|connection broken: .*"`)

// withoutAnswer drops what net/http quotes of an answer that it cannot read, as
// an endpoint may echo the rows. Those errors have no type of their own.
func withoutAnswer(err error) error {
	if unreadable.MatchString(err.Error()) {
		return errors.New("what came back is not valid HTTP; check the URL's scheme and port")
	}
	return err
}

func (s *sink) Close() error {
	s.client.CloseIdleConnections()
	return s.encoder.Close()
}
