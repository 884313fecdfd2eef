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
)

// replica reads back what a sink has written.
type replica struct {
	*session
	self claimant
	// seen is the ledger that Holdings last described.
	seen ledger
}

func (r *replica) Conn() *pgx.Conn { return r.conn }

// Holdings leaves out a table that someone dropped at the replica, so that the
// stream copies it as a new one.
func (r *replica) Holdings(ctx context.Context) (holdings *sinks.Holdings, err error) {
	if r.seen, err = r.readLedger(ctx, r.self); err != nil || r.seen.Stream == "" {
		return nil, err
	}
	holdings = &sinks.Holdings{Seq: r.seen.Seq, Stream: r.seen.Stream, Rules: r.seen.Rules}
	for _, t := range r.seen.Tables {
		switch {
		case t.Gone || t.ID == nil:
		case t.State.Dropped:
			holdings.Dropped = append(holdings.Dropped, t.State.Shape)
		default:
			holdings.Tables = append(holdings.Tables, t.State.Shape)
		}
	}
	return holdings, nil
}

// Claim fails if the replica was written to since Holdings was called.
func (r *replica) Claim(ctx context.Context, seq uint64) error {
	if r.seen.Stream == "" {
		holdings, err := r.Holdings(ctx)
		if err != nil {
			return err
		}
		if holdings == nil {
			return errors.New("the replica holds nothing of this stream to claim")
		}
	}
	return explain(pg.Within(ctx, r.conn, pg.Write, func() error {
		if err := r.advance(&r.seen, r.self, seq); err != nil {
			return err
		}
		r.forgetGone(&r.seen)
		_, err := r.send(ctx)
		return err
	}))
}

// Relation yields one column beyond the shape's: the row's xmin, as
// xmin, by which a reader can tell that a row has held still.
func (r *replica) Relation(ctx context.Context, shape *event.Shape) (string, error) {
	type located struct {
		From  string     `json:"from"`
		State tableState `json:"state"`
	}
	if r.seen.Stream == "" {
		if _, err := r.Holdings(ctx); err != nil {
			return "", err
		}
	}
	var held *located
	err := pg.Within(ctx, r.conn, pg.Read, func() (err error) {
		if r.seen.Stream == "" {
			return nil
		}
		held, err = ask[*located](ctx, r.session, `
			select json_build_object('from', concat(case c.relkind when 'r' then 'only ' end, t.relation), 'state', t.state::json)
			from pgwake.replica_tables t join pg_class c on c.oid = t.relation
			where t.name = $1 and t.table_id = $2`, r.seen.Key, number(shape.Table))
		return err
	})
	if err != nil {
		return "", explain(err)
	}
	if held == nil {
		return "", fmt.Errorf("the replica has no copy of %s; run Stream.Sync first", shape)
	}
	var sql strings.Builder
	sql.WriteString("(select ")
	for _, column := range shape.Columns {
		position := held.State.Shape.Position(column.ID)
		if position < 0 {
			return "", fmt.Errorf("the replica's copy of %s has no column %s yet; run Stream.Sync first", shape, column.Name)
		}
		fmt.Fprintf(&sql, "%s as %s, ", pg.Ident(held.State.Shape.Columns[position].Name), pg.Ident(column.Name))
	}
	sql.WriteString("xmin from " + held.From)
	if held.State.DeletedAt != "" {
		sql.WriteString(" where " + pg.Ident(held.State.DeletedAt) + " is null")
	}
	return sql.String() + ") replica", nil
}
