package main

import (
	"encoding/json"
	"net/http"
	"sync"
	"sync/atomic"
)

// webhook is a consumer that can be made to fail.
type webhook struct {
	// refusing has it answer 500, and failAfterKeeping has it do so after it kept the events.
	refusing, failAfterKeeping atomic.Bool

	mu     sync.Mutex
	events [][]byte
}

func (w *webhook) ServeHTTP(response http.ResponseWriter, request *http.Request) {
	var batch []json.RawMessage
	if err := json.NewDecoder(request.Body).Decode(&batch); err != nil || w.refusing.Load() {
		response.WriteHeader(http.StatusInternalServerError)
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, event := range batch {
		w.events = append(w.events, event)
	}
	if w.failAfterKeeping.Load() {
		response.WriteHeader(http.StatusInternalServerError)
	}
}
