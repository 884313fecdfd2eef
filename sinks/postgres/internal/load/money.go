package load

import (
	"context"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/sinks/postgres/internal/pipeline"
)

// checkMoney refuses a table with money if the replica would read another amount
// from the same stored count of cents, or yen.
func checkMoney(ctx context.Context, db *pipeline.Conn, shape *event.Shape) {
	var money *event.Type
	for _, column := range shape.Columns {
		for t := range column.Type.Within() {
			if t.IsMoney() {
				money = t
			}
		}
	}
	if money == nil {
		return
	}
	wanted := pg.PinnedMoneyDecimals
	if money.Decimals != nil {
		wanted = *money.Decimals
	}
	db.Sync(ctx)
	actual, err := pg.MoneyDecimals(ctx, db.Raw)
	db.Fail(err)
	if actual != wanted {
		db.Refuse("money in %s has %d decimals at the source and would have %d at the replica, which changes its amounts; "+
			"run ALTER DATABASE %s SET lc_monetary there, with the value that SHOW lc_monetary gives at the source",
			shape, wanted, actual, pg.Ident(db.Raw.Config().Database))
	}
}
