package verify

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/zeebo/xxh3"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
)

// RowHashes counts a table's rows by their hashes.
type RowHashes map[uint64]int64

// HashRows reads the columns of a relation that are not masked.
func HashRows(ctx context.Context, conn *pgx.Conn, shape *event.Shape, from string) (RowHashes, error) {
	var columns []string
	for _, column := range shape.Columns {
		if column.Mask == "" {
			columns = append(columns, pg.Ident(column.Name))
		}
	}
	hashes := RowHashes{}
	err := pg.Rows(ctx, conn, fmt.Sprintf("select row(%s)::text from %s", strings.Join(columns, ", "), from), func(values [][]byte) error {
		hashes[xxh3.Hash(values[0])]++
		return nil
	})
	return hashes, err
}

// beyond counts the rows that other lacks.
func (h RowHashes) beyond(other RowHashes) (count int64) {
	for hash, rows := range h {
		count += max(0, rows-other[hash])
	}
	return count
}

// Settle fills in the report from both sides' rows as of one moment. It names no keys.
func (t *TableReport) Settle(source, replica RowHashes) {
	missing, extra := source.beyond(replica), replica.beyond(source)
	t.Different = min(missing, extra)
	t.Missing = missing - t.Different
	t.Extra = extra - t.Different
	t.Changing = 0
	t.Overflow = t.Differs()
}
