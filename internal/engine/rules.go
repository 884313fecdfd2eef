package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"pgwake/internal/catalog"
	"pgwake/internal/pg"
	"pgwake/sinks"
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

func (r streamRules) Admit(ctx context.Context, text string) error {
	s, own := r.stream, r.stream.kept.Load()
	if text == "" || text == own.text || s.options.AcceptWider {
		return nil
	}
	held, err := decodeRules(text)
	if err != nil {
		return &sinks.RefusedError{Err: err}
	}
	conn, err := s.Source(ctx)
	if err != nil {
		return err
	}
	defer pg.Close(conn)
	tables, err := catalog.ReadApart(ctx, conn)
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

// recallRules gives a new state folder the memory of the first replica that has one.
func (c *session) recallRules() error {
	env := c.env()
	env.Name, env.Database = c.Name, c.Database
	for _, target := range c.options.Sinks {
		if target.Replica == nil {
			continue
		}
		replica, err := target.Replica(c.ctx, env)
		if err != nil {
			return fmt.Errorf("sink %s: %w", target.ID, err)
		}
		holdings, err := replica.Holdings(c.ctx)
		if err == nil && holdings != nil {
			c.memory, err = decodeRules(holdings.Rules)
			c.memoryChanged = true
		}
		if err := errors.Join(err, replica.Close()); err != nil {
			return fmt.Errorf("sink %s: %w", target.ID, err)
		}
		if c.memory.Selection.Withholds() {
			break
		}
	}
	return nil
}
