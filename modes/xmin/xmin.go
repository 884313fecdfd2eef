// Package xmin is the mode that needs only SELECT and creates nothing. Its feed
// carries no table, so that every table is polled by package reconcile.
package xmin

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake/modes"
)

// Feed carries nothing.
type Feed struct{}

// Create has nothing to make.
func (Feed) Create(context.Context) (modes.Position, error) {
	return modes.Position{Token: "xmin"}, nil
}

// Check has nothing to lose.
func (Feed) Check(context.Context, modes.Position) error { return nil }

// SetTables takes on no table.
func (Feed) SetTables(context.Context, []modes.Table) (map[uint32]error, error) { return nil, nil }

// Coverage returns none.
func (Feed) Coverage(context.Context, *pgx.Conn) (map[uint32]modes.Coverage, error) { return nil, nil }

// Read has nothing to pass on.
func (Feed) Read(context.Context, modes.Cut, *modes.Position, modes.Receiver) error { return nil }

// Confirm has nothing to release.
func (Feed) Confirm(context.Context, modes.Position) error { return nil }

// Wake never signals.
func (Feed) Wake() <-chan struct{} { return nil }

// Drop has nothing to remove.
func (Feed) Drop(context.Context) ([]string, error) { return nil, nil }

// Close holds no connection.
func (Feed) Close() {}
