package control

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/reconcile/verify"
)

var errStopped = errors.New("the running stream stopped before it had finished; give the command again")

// client is a Stream that another process holds.
type client struct{ http *http.Client }

func newClient(dir string) *client {
	return &client{&http.Client{Transport: &http.Transport{
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return dialSocket(ctx, dir) },
		DisableKeepAlives: true,
	}}}
}

// name asks for the stream's name, which also shows that someone answers.
func (c *client) name(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return call[string](ctx, c, "name", nothing{}, nil)
}

func (c *client) Migrate(ctx context.Context, to event.Mode) error {
	_, err := call[nothing](ctx, c, "migrate", to, nil)
	return err
}

func (c *client) Backfill(ctx context.Context, table, where string) error {
	_, err := call[nothing](ctx, c, "backfill", backfillArgs{table, where}, nil)
	return err
}

func (c *client) Verify(ctx context.Context, sinkID string, repair bool) (*verify.Report, error) {
	return call[*verify.Report](ctx, c, "verify", verifyArgs{sinkID, repair}, nil)
}

func (c *client) Replay(ctx context.Context, replay Replay, stdout io.Writer) error {
	_, err := call[nothing](ctx, c, "replay", replay, stdout)
	return err
}

func (c *client) Forget(ctx context.Context, sinkID string) error {
	_, err := call[nothing](ctx, c, "forget", sinkID, nil)
	return err
}

func (c *client) Close(context.Context) error { return nil }

// call runs a method in the other process. The response is copied to stream, or
// if that is nil decoded as the result.
func call[Result, Args any](ctx context.Context, c *client, method string, args Args, stream io.Writer) (result Result, err error) {
	encoded, err := json.Marshal(args)
	if err != nil {
		return result, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://pgwake/"+method, bytes.NewReader(encoded))
	if err != nil {
		return result, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return result, cmp.Or(ctx.Err(), errStopped)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return result, fmt.Errorf("the running pgwake does not know %s; restart it with this version", method)
	}

	var body bytes.Buffer
	if stream == nil {
		stream = &body
	}
	switch _, err := io.Copy(stream, response.Body); {
	case err != nil && ctx.Err() != nil:
		return result, ctx.Err()
	case errors.Is(err, io.ErrUnexpectedEOF):
		return result, errStopped
	case err != nil:
		return result, err
	}
	var outcome string
	if json.Unmarshal([]byte(response.Trailer.Get(outcomeTrailer)), &outcome) != nil {
		return result, errStopped
	}
	if outcome != "" {
		return result, errors.New(outcome)
	}
	if body.Len() > 0 {
		err = json.Unmarshal(body.Bytes(), &result)
	}
	return result, err
}
