package logical

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake/internal/await"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/modes"
)

// guardEvery is how often the WAL that the slot keeps is measured.
const guardEvery = 2 * time.Second

// Guard returns a gap once the slot keeps too much WAL, or nil when ctx ends. It
// has a connection of its own, since the reason may be that the reader is stuck.
func (f *Feed) Guard(ctx context.Context) *modes.Gap {
	var conn *pgx.Conn
	defer func() {
		if conn != nil {
			pg.Close(conn)
		}
	}()
	ceiling := walCeiling{limit: f.MaxWAL}
	for await.Pause(ctx, guardEvery) {
		var err error
		if conn == nil || conn.IsClosed() {
			if conn, err = f.Connect(ctx); err != nil {
				continue // the reader will find out for itself
			}
		}
		// An invalidated slot has no restart point, and keeps no WAL.
		if s, _ := readSlot(ctx, conn, f.Names); s != nil && s.Restart != 0 && ceiling.breached(int64(s.End-s.Restart)) {
			return &modes.Gap{Cause: "the slot kept more WAL than Options.MaxWAL, so it was let go", Harmful: true}
		}
	}
	return nil
}

// walCeiling tells a backlog that is being worked off, which may be of any size,
// from one that stays over the limit and grows.
type walCeiling struct {
	limit int64
	// over counts the measures in a row that were over the limit, and not below the first of them.
	over  int
	first int64
}

func (c *walCeiling) breached(retained int64) bool {
	const patience = 3
	if retained <= c.limit || c.over > 0 && retained < c.first {
		c.over = 0
		return false
	}
	if c.over == 0 {
		c.first = retained
	}
	c.over++
	return c.over > patience && retained > c.first+c.limit/16
}
