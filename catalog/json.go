package catalog

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake/internal/pg"
)

// described is what one row of JSON says.
type described[T any] struct {
	value T
	// garbled says that a name or a default in it has no UTF-8 form. The row is
	// converted here, since the server would refuse all the rows over that one.
	garbled bool
}

func readJSON[T any](ctx context.Context, conn *pgx.Conn, statement string) ([]described[T], error) {
	var texts [][]byte
	unconverted := "select convert_to(object::text, getdatabaseencoding()) from (" + statement + "\n) objects(object)"
	err := pg.BinaryRows(ctx, conn, unconverted, func(values [][]byte) error {
		texts = append(texts, slices.Clone(values[0]))
		return nil
	})
	if err != nil {
		return nil, err
	}
	transcoder := pg.NewTranscoder(pg.Encoding(conn), func() (context.Context, *pgx.Conn, error) { return ctx, conn, nil })
	list := make([]described[T], len(texts))
	for i, text := range texts {
		if transcoder != nil {
			var ok bool
			if text, ok, err = transcoder.Convert(text); err != nil {
				return nil, err
			}
			list[i].garbled = !ok
		}
		if err := json.Unmarshal(text, &list[i].value); err != nil {
			return nil, err
		}
	}
	return list, nil
}
