package reconcile

import (
	"context"
	"slices"
	"strings"

	"github.com/pgwake/pgwake/changelog"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
)

// Dump logs every row as a snapshot, for one sink. The index must be level
// with the table, and is left alone.
func (p *Poll) Dump(ctx context.Context) error { return p.dump(ctx, "") }

func (p *Poll) dump(ctx context.Context, where string) error {
	return p.scan(ctx, where, "", func(v *changelog.Version, _ bool) error {
		p.Table.Log(&event.Record{Op: event.Snapshot, After: v.Row, Origin: p.Origin})
		return p.Table.Checkpoint()
	})
}

// DumpKeys is Dump for the rows with these keys, after a delete for each key
// that the table does not have.
func (p *Poll) DumpKeys(ctx context.Context, keys [][]string) error {
	shape := p.Table.Shape
	var live []string
	for _, key := range keys {
		var values [][]byte
		var literals []string
		for i, text := range key {
			values = append(values, []byte(text))
			literals = append(literals, pg.Literal(text)+"::"+shape.Columns[shape.Key[i]].SQL)
		}
		was, err := p.Table.Lookup(p.Table.AppendKey(nil, values))
		if err != nil {
			return err
		}
		if was == nil {
			p.Table.LogDelete(values, p.Origin)
		} else {
			live = append(live, "("+strings.Join(literals, ", ")+")")
		}
	}
	for group := range slices.Chunk(live, 5000) {
		if err := p.dump(ctx, "("+strings.Join(p.keyColumns(), ", ")+") in (values "+strings.Join(group, ", ")+")"); err != nil {
			return err
		}
	}
	return nil
}

// Load puts the rows into the index and logs nothing.
func (p *Poll) Load(ctx context.Context) error {
	p.Silent = true
	return p.scan(ctx, "", "", func(v *changelog.Version, _ bool) error { return p.put(v) })
}

// Try returns the server's objection to a condition on the rows, if it has one.
func (p *Poll) Try(ctx context.Context, where string) error {
	return pg.Rows(ctx, p.Conn, p.Source.query(nil, where)+" limit 0", nil)
}
