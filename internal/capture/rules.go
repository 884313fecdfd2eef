package capture

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"sync/atomic"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/internal/tables"
	"github.com/pgwake/pgwake/sinks"
)

// rules is the sinks.Rules of a stream. A replica keeps a copy of what the stream
// withholds, so that a lost or old state folder cannot leak it. It is safe for concurrent use.
type rules struct {
	config *Config
	board  *Board
	shared atomic.Pointer[sharedRules]
}

type sharedRules struct {
	memory catalog.Memory
	// text is as a replica keeps it, and empty if nothing is withheld.
	text string
}

func (r *rules) share(memory catalog.Memory) (err error) {
	var text []byte
	if memory.Selection.Withholds() {
		text, err = json.Marshal(&memory)
	}
	if err == nil {
		r.shared.Store(&sharedRules{memory, string(text)})
	}
	return err
}

func decodeRules(text string) (memory catalog.Memory, err error) {
	if err := json.Unmarshal([]byte(cmp.Or(text, "{}")), &memory); err != nil {
		return memory, fmt.Errorf("the rules in pgwake.replica_streams.withheld are damaged: %w; set that to NULL to go on without them", err)
	}
	return memory, nil
}

func (r *rules) Current() string { return r.shared.Load().text }

func (r *rules) Admit(ctx context.Context, text, writer string) error {
	own := r.shared.Load()
	if text == "" || text == own.text || r.config.AcceptWider {
		return nil
	}
	held, err := decodeRules(text)
	if err != nil {
		return &sinks.RefusedError{Err: err}
	}
	// The stream's own memory is the better one: the replica has missed what happened while it was away.
	sameKey := held.MaskKey == "" || held.MaskKey == tables.MaskKeyFingerprint(r.config.MaskKey)
	if writer == r.board.State().ID && sameKey && reflect.DeepEqual(r.config.selection(own.memory), held.Selection) {
		return nil
	}
	conn, err := r.board.Connect(ctx)
	if err != nil {
		return err
	}
	defer pg.Close(conn)
	all, _, err := catalog.ReadInOwnTransaction(ctx, conn)
	if err != nil {
		return err
	}
	next, err := r.config.resolve(r.board.origin().Identity, all, own.memory)
	if err == nil {
		err = held.CheckNarrow(all, next)
	}
	if err != nil {
		return &sinks.RefusedError{Err: err}
	}
	return nil
}
