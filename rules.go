package pgwake

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/internal/pg"
	track "github.com/pgwake/pgwake/internal/tables"
	"github.com/pgwake/pgwake/sinks"
)

// keptRules is the stream's catalog.Memory as of a commit, as a replica keeps it.
type keptRules struct {
	memory catalog.Memory
	// text is empty if nothing is withheld.
	text string
}

// shareMemory must be called once the memory is committed, or before anything that depends on it is.
func (s *Stream) shareMemory() error {
	kept := keptRules{memory: s.memory}
	if s.memory.Selection.Withholds() {
		text, err := json.Marshal(&s.memory)
		if err != nil {
			return err
		}
		kept.text = string(text)
	}
	s.kept.Store(&kept)
	return nil
}

func decodeRules(text string) (memory catalog.Memory, err error) {
	if text == "" {
		return memory, nil
	}
	if err := json.Unmarshal([]byte(text), &memory); err != nil {
		return memory, fmt.Errorf("the rules in pgwake.replica_streams.withheld are damaged: %w; set that to NULL to go on without them", err)
	}
	return memory, nil
}

// streamRules is the sinks.Rules of a stream.
type streamRules struct{ stream *Stream }

func (r streamRules) Current() string { return r.stream.kept.Load().text }

func (r streamRules) Admit(ctx context.Context, text, writer string) error {
	s, own := r.stream, r.stream.kept.Load()
	if text == "" || text == own.text || s.options.AcceptWider {
		return nil
	}
	held, err := decodeRules(text)
	if err != nil {
		return &sinks.RefusedError{Err: err}
	}
	// The stream's own memory is the better one: the replica has missed what happened while it was away.
	if writer == s.env().Stream && s.options.unchangedFrom(held, own.memory) {
		return nil
	}
	conn, err := s.Source(ctx)
	if err != nil {
		return err
	}
	defer pg.Close(conn)
	tables, _, err := catalog.ReadInOwnTransaction(ctx, conn)
	if err != nil {
		return err
	}
	next, err := s.options.resolve(s.reading.Load().Identity, tables, own.memory)
	if err == nil {
		err = held.CheckNarrow(tables, next)
	}
	if err != nil {
		return &sinks.RefusedError{Err: err}
	}
	return nil
}

// unchangedFrom reports whether this process has the selection and mask key that held has.
func (o *Options) unchangedFrom(held, own catalog.Memory) bool {
	sameKey := held.MaskKey == "" || held.MaskKey == track.Fingerprint(o.MaskKey)
	return sameKey && reflect.DeepEqual(o.selection(own), held.Selection)
}

// recallRules gives a new state folder the memory of the first replica that has one.
func (c *session) recallRules() error {
	for _, target := range c.options.Sinks {
		holdings, err := c.holdingsOf(target)
		if err != nil {
			return err
		}
		if holdings != nil && holdings.Rules != "" {
			c.memory, err = decodeRules(holdings.Rules)
			c.memoryChanged = true
			return err
		}
	}
	return nil
}

// checkReplicasRules holds a folder that may be an old copy to the replicas' rules,
// before any other sink is sent a row. A replica that is away checks for itself later.
func (c *session) checkReplicasRules() error {
	for _, target := range c.options.Sinks {
		holdings, err := c.holdingsOf(target)
		if err != nil || holdings == nil {
			continue
		}
		err = streamRules{c.Stream}.Admit(c.ctx, holdings.Rules, holdings.Stream)
		if _, wider := errors.AsType[*catalog.WiderError](err); wider {
			return fmt.Errorf("sink %s: %w", target.ID, err)
		}
	}
	return nil
}

// holdingsOf returns nil for a sink that holds nothing of the stream, or is no replica.
func (c *session) holdingsOf(target sinks.Target) (holdings *sinks.Holdings, err error) {
	if target.Replica == nil {
		return nil, nil
	}
	env := c.env()
	env.Name, env.Database = c.Name, c.Database
	replica, err := target.Replica(c.ctx, env)
	if err == nil {
		holdings, err = replica.Holdings(c.ctx)
		err = errors.Join(err, replica.Close())
	}
	if err != nil {
		return nil, fmt.Errorf("sink %s: %w", target.ID, err)
	}
	return holdings, nil
}
