package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/sinks/postgres/internal/metadata"
	"github.com/pgwake/pgwake/sinks/postgres/internal/pipeline"
)

// replica reads back what a sink has written.
type replica struct {
	db       *pipeline.Conn
	claimant metadata.Claimant
	// meta is what Holdings last described, if it found a copy.
	meta *metadata.Store
}

func openReplica(ctx context.Context, opts options, env sinks.Env) (sinks.Replica, error) {
	db, claimant, err := connect(ctx, opts, env)
	if err != nil {
		return nil, err
	}
	return &replica{db: db, claimant: claimant}, nil
}

func (r *replica) Conn() *pgx.Conn { return r.db.Raw }

func (r *replica) Close() error {
	pg.Close(r.db.Raw)
	return nil
}

// Holdings leaves out a table that someone dropped at the replica, so that the
// stream copies it as a new one.
func (r *replica) Holdings(ctx context.Context) (*sinks.Holdings, error) {
	r.meta = nil
	meta, err := metadata.Read(ctx, r.db, r.claimant)
	if err != nil || meta.Stream == "" {
		return nil, explain(err)
	}
	r.meta = meta
	holdings := &sinks.Holdings{Seq: meta.Seq, Stream: meta.Stream, Rules: meta.Rules}
	for _, t := range meta.Tables {
		switch {
		case t.Gone || t.ID == nil:
		case t.Dropped:
			holdings.Dropped = append(holdings.Dropped, t.Shape)
		default:
			holdings.Tables = append(holdings.Tables, t.Shape)
		}
	}
	return holdings, nil
}

// findCopy sets meta, or returns ifNone.
func (r *replica) findCopy(ctx context.Context, ifNone error) error {
	if r.meta != nil {
		return nil
	}
	holdings, err := r.Holdings(ctx)
	if err == nil && holdings == nil {
		return ifNone
	}
	return err
}

// Claim fails if the replica was written to since Holdings was called.
func (r *replica) Claim(ctx context.Context, seq uint64) error {
	if err := r.findCopy(ctx, errors.New("the replica holds nothing of this stream to claim")); err != nil {
		return err
	}
	return explain(r.db.Within(ctx, pg.Write, func() { r.meta.Advance(seq) }))
}

// Relation also yields each row's xmin, by which a reader can tell that it has not changed.
func (r *replica) Relation(ctx context.Context, shape *event.Shape) (string, error) {
	noCopy := fmt.Errorf("the replica has no copy of %s; run Stream.Sync first", shape)
	if err := r.findCopy(ctx, noCopy); err != nil {
		return "", err
	}
	var from string
	var stored metadata.TableState
	if err := r.db.Within(ctx, pg.Read, func() { from, stored = r.meta.Locate(ctx, shape.Table) }); err != nil {
		return "", explain(err)
	}
	if from == "" {
		return "", noCopy
	}
	var columns strings.Builder
	for _, column := range shape.Columns {
		position := stored.Shape.Position(column.ID)
		if position < 0 {
			return "", fmt.Errorf("the replica's copy of %s has no column %s yet; run Stream.Sync first", shape, column.Name)
		}
		fmt.Fprintf(&columns, "%s as %s, ", pg.Ident(stored.Shape.Columns[position].Name), pg.Ident(column.Name))
	}
	if stored.DeletedAt != "" {
		from += " where " + pg.Ident(stored.DeletedAt) + " is null"
	}
	return "(select " + columns.String() + "xmin from " + from + ") replica", nil
}
