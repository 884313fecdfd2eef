package postgres

import (
	"context"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
)

// checkMoney refuses a table with money if the replica would read another amount
// from the same stored count of cents, or yen.
func (s *sink) checkMoney(ctx context.Context, shape *event.Shape) error {
	var money *event.Type
	for _, column := range shape.Columns {
		for t := range column.Type.Within() {
			if t.IsMoney() {
				money = t
			}
		}
	}
	if money == nil {
		return nil
	}
	wanted := pg.PinnedMoneyDecimals
	if money.Decimals != nil {
		wanted = *money.Decimals
	}
	if _, err := s.send(ctx); err != nil {
		return err
	}
	actual, err := pg.MoneyDecimals(ctx, s.conn)
	if err != nil || actual == wanted {
		return err
	}
	return refuse("money in %s has %d decimals at the source and would have %d at the replica, which changes its amounts; "+
		"run ALTER DATABASE %s SET lc_monetary there, with the value that SHOW lc_monetary gives at the source",
		shape, wanted, actual, pg.Ident(s.conn.Config().Database))
}
