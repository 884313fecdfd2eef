package delivery

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"
	"go.uber.org/zap"

	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/store"
)

// Config is what a Hub is given once.
type Config struct {
	// Dir is the state folder.
	Dir        string
	NoSnapshot bool
	// Wake is signalled when a sink needs something of the stream, or has stopped.
	Wake chan<- struct{}
	Log  *zap.Logger
}

// Hub knows all of a stream's sinks, and feeds those that are started.
type Hub struct {
	Config
	store *store.Store

	mu        sync.Mutex
	places    map[string]*place
	pumps     []*pump
	env       sinks.Env
	changed   chan struct{}
	trimmedAt time.Time
	// started is true from Start until Stop.
	started bool
	// follow says that the stream goes on, rather than ending once it is level.
	follow bool
	// claimed are the sinks that this process feeds, if only now and then.
	claimed []sinks.Target
	// startSeq is where the log ended at Start.
	startSeq uint64
	// settled closes once every sink has opened or failed, or has had time to.
	settled     <-chan struct{}
	endSettling context.CancelFunc

	// stopping closes when Stop begins, and ended when the last pump has returned.
	stopping, ended chan struct{}
	abort           context.CancelFunc
}

// New loads the sinks' places.
func New(s *store.Store, config Config) (*Hub, error) {
	places, err := store.Load[place](s, "sink/")
	h := &Hub{Config: config, store: s, places: map[string]*place{}, changed: make(chan struct{})}
	for _, p := range places {
		h.places[p.ID] = p
		err = errors.Join(err, p.load(s))
		// A sink may start past the end of the log, and would skip events numbered lower.
		s.Reserve(p.Start)
	}
	return h, err
}

func (h *Hub) broadcast() {
	close(h.changed)
	h.changed = make(chan struct{})
}

// Env returns what a started sink is told of the stream.
func (h *Hub) Env(id string) sinks.Env {
	env := h.env
	env.Dir, env.Log = h.dir(id), h.Log.With(zap.String("sink", id))
	return env
}

// tag stands for a sink's ID in the names of files and documents.
func tag(id string) string { return fmt.Sprintf("%016x", xxh3.HashString(id)) }

func (h *Hub) dir(id string) string { return filepath.Join(h.Dir, "sinks", tag(id)) }

// Follow says, before Start, whether the stream goes on until it is stopped.
func (h *Hub) Follow(follow bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.follow = follow
}

// Claim keeps sinks from being forgotten, even while they are not started.
func (h *Hub) Claim(targets []sinks.Target) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.claimed = targets
}

// Admit gives a sink its place at seq, with nothing to be seeded.
func (h *Hub) Admit(target sinks.Target, seq uint64) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	p := newPlace(target.ID)
	p.Selection, p.Layout = target.Selection, target.Layout
	p.Listed = seq == 0
	p.restart(seq, 0)
	h.places[p.ID] = p
	return p.save(h.store, true)
}

// Start feeds targets until Stop, unless it is doing so already. complete says
// that they are all the sinks that the user has configured.
func (h *Hub) Start(targets []sinks.Target, env sinks.Env, complete bool) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.started {
		return nil
	}
	if h.ended != nil && !isClosed(h.ended) {
		return errors.New("a sink is still in a write from the last run; check that its reader is reading")
	}
	for id, p := range h.places {
		if absent := !slices.ContainsFunc(targets, func(t sinks.Target) bool { return t.ID == id }); complete && absent != p.Absent {
			p.Absent = absent
			if err := p.save(h.store, false); err != nil {
				return err
			}
		}
	}
	var ctx context.Context
	ctx, h.abort = context.WithCancel(context.Background())
	h.env, h.started = env, true
	h.stopping, h.ended = make(chan struct{}), make(chan struct{})
	head, _ := h.store.Head()
	h.startSeq = head.Seq
	settling, endSettling := context.WithTimeout(ctx, settlingGrace)
	h.settled, h.endSettling = settling.Done(), endSettling
	var running sync.WaitGroup
	for _, target := range targets {
		p := newPump(h, target)
		h.pumps = append(h.pumps, p)
		running.Go(func() { p.run(ctx) })
	}
	ended := h.ended
	go func() {
		running.Wait()
		close(ended)
	}()
	return nil
}

func (h *Hub) isStopping() bool { return isClosed(h.stopping) }

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// stopGrace is how long a sink may take to finish the batch in hand.
const stopGrace = 3 * time.Second

// Stop ends all deliveries.
func (h *Hub) Stop() {
	if !h.started {
		return
	}
	close(h.stopping)
	overdue := time.AfterFunc(stopGrace, h.abort)
	defer overdue.Stop()
	defer h.abort()
	select {
	case <-h.ended:
	case <-time.After(stopGrace + time.Second): // in a write that nothing interrupts, as to a full pipe
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, p := range h.pumps {
		p.retired = true // one that is stuck must leave the store alone
	}
	h.places = h.known()
	h.pumps, h.started = nil, false
	h.broadcast()
}

// known returns the places of all sinks that have one.
func (h *Hub) known() map[string]*place {
	places := maps.Clone(h.places)
	for _, p := range h.pumps {
		if p.known {
			places[p.ID] = p.place
		}
	}
	return places
}

func (h *Hub) inUse(id string) bool {
	return slices.ContainsFunc(h.pumps, func(p *pump) bool { return p.ID == id })
}

func (h *Hub) unknown(id string) error {
	return fmt.Errorf("this stream has no sink %s; it knows: %s", id, strings.Join(slices.Sorted(maps.Keys(h.places)), ", "))
}

// Recognize returns an error if starting target would have it filled afresh or rearranged.
func (h *Hub) Recognize(target sinks.Target) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch p := h.places[target.ID]; {
	case h.inUse(target.ID):
	case p == nil:
		return h.unknown(target.ID)
	case p.Selection != target.Selection || p.Layout != target.Layout:
		return fmt.Errorf("sink %s last ran with other options (%s)", target.ID, strings.TrimSpace(p.Layout+" "+p.Selection))
	}
	return nil
}

// Forget drops a sink's place, so that the log is no longer kept for it.
func (h *Hub) Forget(id string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.inUse(id) || slices.ContainsFunc(h.claimed, func(t sinks.Target) bool { return t.ID == id }) {
		return fmt.Errorf("sink %s is in use; start the stream without it first", id)
	}
	p := h.places[id]
	if p == nil {
		return h.unknown(id)
	}
	delete(h.places, id)
	return errors.Join(h.store.Remove("sink/"+id, true), h.store.RemoveAll(p.roster.prefix), os.RemoveAll(h.dir(id)))
}
