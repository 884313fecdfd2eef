package pgwake

import (
	"cmp"
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
)

// Teardown removes all that a stream made on the source, and lists it. The
// state folder is optional, and is kept: a later start heals from it.
func Teardown(ctx context.Context, options Options) (removed []string, err error) {
	options.Existing = true
	if options, err = options.normalized(); err != nil {
		return nil, err
	}
	name := cmp.Or(options.Name, DefaultName)
	if Exists(options.StateDir) {
		s, openErr := Open(options)
		if openErr != nil {
			return nil, openErr
		}
		defer func() { err = errors.Join(err, s.Close()) }()
		name = s.Name
	}
	connect := func(ctx context.Context) (*pgx.Conn, error) { return pg.Connect(ctx, options.Source, name) }
	conn, err := connect(ctx)
	if err != nil {
		return nil, err
	}
	defer pg.Close(conn)
	server, err := describeServer(ctx, conn)
	if err != nil {
		return nil, err
	}
	holder, err := lockStream(ctx, conn, pg.NewOwner(), name, connect)
	if holder != nil {
		defer pg.Close(holder)
	}
	if err != nil {
		return nil, err
	}
	for _, mode := range []event.Mode{event.Logical, event.Trigger} {
		dropped, dropErr := dropFeed(ctx, connect, mode, catalog.NamesFor(server.Database, name))
		if err = errors.Join(err, dropErr); dropErr == nil {
			removed = append(removed, dropped...)
		}
	}
	return removed, err
}
