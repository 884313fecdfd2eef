package reconcile

import (
	"context"
	"slices"
	"strings"

	"github.com/pgwake/pgwake/changelog"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
)

// ResendKeys mends one sink's copy of the rows with these keys: it logs a delete for
// each that the table lacks, and then the others as snapshots. The index must be
// level with the table, and is left alone.
func (p *Poll) ResendKeys(ctx context.Context, keys [][]string) error {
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
	resend := func(v *changelog.Version, _ bool) error {
		p.Table.Log(&event.Record{Op: event.Snapshot, After: v.Row, Origin: p.Origin})
		return p.Table.CommitIfFull()
	}
	for group := range slices.Chunk(live, 5000) {
		where := "(" + strings.Join(p.keyColumns(), ", ") + ") in (values " + strings.Join(group, ", ") + ")"
		if err := p.read(ctx, where, "", resend); err != nil {
			return err
		}
	}
	return nil
}
