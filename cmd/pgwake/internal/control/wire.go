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
)

const (
	outcomeTrailer = "Pgwake-Outcome"
	// net/http reads no more than 4 KiB of trailers.
	maxOutcomeBytes = 4000
	maxRequestBytes = 1 << 20
)

var errStopped = errors.New("the running stream stopped before it had finished; give the command again")

// send runs the method in the process that serves dir's socket, and copies its output to out.
func (m Method[Args]) send(ctx context.Context, dir string, args Args, out io.Writer) error {
	encoded, err := json.Marshal(args)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://pgwake/"+m.name, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	dial := func(path string) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "unix", path) }
	transport := &http.Transport{
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return withSocketPath(dir, dial) },
		DisableKeepAlives: true,
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return cmp.Or(ctx.Err(), errStopped)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the running pgwake does not know %s; restart it with this version", m.name)
	}
	if _, err := io.Copy(out, response.Body); errors.Is(err, io.ErrUnexpectedEOF) {
		return cmp.Or(ctx.Err(), errStopped)
	} else if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	var outcome string
	if json.Unmarshal([]byte(response.Trailer.Get(outcomeTrailer)), &outcome) != nil {
		return errStopped
	}
	if outcome != "" {
		return errors.New(outcome)
	}
	return nil
}

// route has mux answer what send asks.
func (m Method[Args]) route(mux *http.ServeMux, o *Owner) {
	mux.HandleFunc("POST /"+m.name, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Trailer", outcomeTrailer)
		var args Args
		// Only once the body is read to its end does a client's leaving cancel the context.
		request, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
		if err == nil {
			err = json.Unmarshal(request, &args)
		}
		w.WriteHeader(http.StatusOK)
		if err == nil {
			err = m.run(r.Context(), o, args, w)
		}
		if err != nil && r.Context().Err() != nil {
			err = errStopped
		}
		w.Header().Set(outcomeTrailer, encodeOutcome(err))
	})
}

// encodeOutcome returns an error's text as a JSON string, cut short to fit a trailer.
func encodeOutcome(err error) string {
	if err == nil {
		return `""`
	}
	text := err.Error()
	encoded, _ := json.Marshal(text)
	for len(encoded) > maxOutcomeBytes {
		text = text[:len(text)/2]
		encoded, _ = json.Marshal(text + "…")
	}
	return string(encoded)
}
