package delivery

import (
	"context"
	"errors"
	"maps"
	"slices"

	"go.uber.org/zap"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/await"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/store"
)

// cursor is what an open sink says of how far it has got.
type cursor struct {
	seq uint64
	// holds is false if it has nothing of the stream, or cannot tell.
	holds bool
	// foreign says that this state folder has no event of that seq.
	foreign bool
}

// settle finds where the sink resumes, or has it start afresh.
func (p *pump) settle(ctx context.Context, sink sinks.Sink) (err error) {
	h := p.hub
	var at cursor
	resumer, resumes := sink.(sinks.Resumer)
	if resumes {
		if at.seq, at.holds, err = resumer.Cursor(ctx); err != nil {
			return err
		}
	}
	if at.holds && at.seq > p.Start {
		if at.foreign, err = h.store.Lacks(at.seq); err != nil {
			return err
		}
		at.foreign = at.foreign || at.seq > p.offered
	}
	var distrustErr error
	err = p.update(false, func() {
		p.resumes = resumes
		if resumes {
			p.TrustedTo = nil
		}
		// This comes first: once the sink has started afresh, nothing shows it any more.
		if at.foreign && !p.retired {
			distrustErr = h.distrust(h.startSeq)
		}
		if why := p.resume(at); why != "" {
			p.startAfresh(why, at)
		}
	})
	if err := errors.Join(err, distrustErr); err != nil {
		return err
	}
	added, err := p.addedTables()
	if err != nil {
		return err
	}
	return p.update(true, func() {
		for table, used := range added {
			p.enter(table, used)
		}
		p.Selection, p.Layout = p.target.Selection, p.target.Layout
		p.ready, p.opened, p.read = true, true, p.Seq
		p.roster.prune(p.Seq)
		await.Signal(h.Wake)
	})
}

// resume moves the place to the sink's cursor, and returns why it cannot go on from there, if it cannot.
func (p *pump) resume(at cursor) (why string) {
	switch {
	case at.foreign:
		return "it holds events that this state folder lacks, from another copy of it"
	case !p.known:
		return "it is new"
	case p.target.Replica != nil && !at.holds && p.Seq > p.Start:
		return "it has lost some or all of its tables"
	case at.holds:
		p.Seq = max(at.seq, p.Start)
	}
	if head, _ := p.hub.store.Head(); p.Seq < head.Trimmed {
		return "it has fallen behind what the log keeps"
	}
	return ""
}

// startAfresh moves the sink to the end of the log, to be seeded with every table.
func (p *pump) startAfresh(why string, at cursor) {
	h := p.hub
	h.Log.Warn("sending a sink the current rows first", zap.String("sink", p.target.ID), zap.String("why", why))
	head, _ := h.store.Head()
	if at.foreign {
		h.store.Reserve(at.seq)
		head.Seq = max(head.Seq, at.seq)
	}
	p.Used = p.known || at.holds || p.target.Replica != nil
	p.Bare = !p.known && !at.holds && h.NoSnapshot
	p.Listed = p.Listed || !p.known
	p.roster.rewind(p.Seq)
	p.restart(head.Seq, h.store.LastTable())
	p.known, p.Selection = true, p.target.Selection
}

// addedTables returns the tables that a change of the sink's options brings in,
// and for each whether the sink may have rows of it from before.
//
// The new choice applies from the sink's cursor. So a table counts if any name
// that it has had since is new to the sink, which lacks the rows to those events.
func (p *pump) addedTables() (map[uint32]bool, error) {
	if p.Selection == p.target.Selection {
		return nil, nil
	}
	was, err := sinks.ParseSelection(p.Selection)
	if err != nil {
		return nil, err
	}
	shapes, err := shapesSince(p.hub.store, p.Seq)
	if err != nil {
		return nil, err
	}
	p.hub.mu.Lock()
	defer p.hub.mu.Unlock()
	listed := map[uint32]bool{}
	for _, l := range p.roster.listings {
		shapes = append(shapes, l.shape)
		listed[l.shape.Table] = true
	}
	added := map[uint32]bool{}
	for _, shape := range shapes {
		if p.wants(shape) && !was.Wants(shape) {
			_, seeded := p.Seeded[shape.Table]
			added[shape.Table] = listed[shape.Table] || seeded || p.target.Replica != nil
		}
	}
	return added, nil
}

// shapesSince returns every shape that a table has had from a seq on.
func shapesSince(s *store.Store, seq uint64) ([]*event.Shape, error) {
	// These come first, so that a change in between is met in the log.
	all, err := s.Shapes()
	if err != nil {
		return nil, err
	}
	latest := map[uint32]*event.Shape{}
	for _, shape := range all {
		latest[shape.Table] = shape
	}
	shapes := slices.Collect(maps.Values(latest))
	collect := func(r *event.Record, _ store.Audience) bool {
		if r.Detail != nil && r.Detail.Previous != nil {
			shapes = append(shapes, r.Shape, r.Detail.Previous)
		}
		return false
	}
	head, _ := s.Head()
	for reader := s.Reader(seq); reader.After < head.Seq; {
		if _, err := reader.Next(store.Everyone, collect); err != nil {
			return nil, err
		}
	}
	return shapes, nil
}

// ListTables gives a roster to each sink that has none, as it was adopted or an
// earlier version fed it. shapes are those of the tables that the log has told of.
func (h *Hub) ListTables(shapes []*event.Shape) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, p := range h.known() {
		if p.Listed {
			continue
		}
		choice, err := sinks.ParseSelection(p.Selection)
		if err != nil {
			return err
		}
		for _, shape := range shapes {
			if choice.Wants(shape) && p.roster.holder(shape) == nil {
				p.roster.list(shape, 0)
			}
		}
		p.Listed = true
		if err := p.save(h.store, false); err != nil {
			return err
		}
	}
	return nil
}

// settling reports whether a sink has yet to open or to fail.
func (h *Hub) settling() bool {
	return slices.ContainsFunc(h.pumps, func(p *pump) bool { return !p.opened && p.failure == nil })
}
