package sinktest

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// Request is what a Webhook was sent.
type Request struct {
	Header http.Header
	Body   []byte
}

// Answer is how a Webhook treats a request. It returns the status, or zero to
// say nothing until the client gives up.
type Answer func(request Request, header http.Header) int

// Webhook is an endpoint that records the requests to which it answers 2xx.
type Webhook struct {
	*httptest.Server

	mutex    sync.Mutex
	answer   Answer
	accepted []Request
}

// LaunchWebhook starts an endpoint that answers 200. The caller closes it.
func LaunchWebhook() *Webhook {
	w := &Webhook{}
	w.Server = httptest.NewServer(w)
	return w
}

// NewWebhook starts an endpoint for one test.
func NewWebhook(t testing.TB) *Webhook {
	w := LaunchWebhook()
	t.Cleanup(w.Close)
	return w
}

// SetAnswer changes how requests are treated. Calls to answer do not overlap.
// Nil answers 200.
func (w *Webhook) SetAnswer(answer Answer) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.answer = answer
}

func (w *Webhook) ServeHTTP(response http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return
	}
	if status := w.record(Request{request.Header, body}, response.Header()); status != 0 {
		response.WriteHeader(status)
		return
	}
	<-request.Context().Done()
}

func (w *Webhook) record(request Request, header http.Header) int {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	status := http.StatusOK
	if w.answer != nil {
		status = w.answer(request, header)
	}
	if status/100 == 2 {
		w.accepted = append(w.accepted, request)
	}
	return status
}

// Accepted returns the requests that were answered 2xx, in order.
func (w *Webhook) Accepted() []Request {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return slices.Clone(w.accepted)
}

// Read returns the events in the accepted requests, in order.
func (w *Webhook) Read() (events [][]byte, _ error) {
	for _, request := range w.Accepted() {
		var array []json.RawMessage
		if err := json.Unmarshal(request.Body, &array); err != nil {
			return nil, err
		}
		for _, element := range array {
			events = append(events, element)
		}
	}
	return events, nil
}
