package pgwake

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/internal/pg"
	track "github.com/pgwake/pgwake/internal/tables"
	"github.com/pgwake/pgwake/reconcile"
)

// selectionDocument is the name under which the store has the catalog.Memory.
const selectionDocument = "selection"

// selection returns the choice of tables, columns and rows that this process was
// given, or else the remembered one.
func (o *Options) selection(memory catalog.Memory) catalog.Selection {
	if o.Selection != nil {
		return *o.Selection
	}
	return memory.Selection
}

// resolve applies that choice, and the mask key, to the tables of the database source.
func (o *Options) resolve(source string, tables []*catalog.Table, memory catalog.Memory) (*catalog.Resolution, error) {
	next, err := o.selection(memory).Resolve(source, tables, memory)
	if err != nil || len(next.Memory.Selection.Hash) == 0 {
		return next, err
	}
	if o.MaskKey == "" {
		return nil, errors.New("--hash needs a key; set PGWAKE_MASK_KEY to a long random secret, the same at every start")
	}
	next.Memory.MaskKey = track.Fingerprint(o.MaskKey)
	return next, nil
}

// admitSelection refuses a selection that would send what the last one withheld.
// Until it has passed, nothing is captured and the stored one stands.
func (c *session) admitSelection() error {
	var err error
	if c.ID == "" {
		err = c.recallRules()
	} else if !c.vouched() {
		err = c.checkReplicasRules()
	}
	if err != nil {
		return fatal{err}
	}
	was, now := c.memory.Selection, c.options.selection(c.memory)
	c.Reselected = c.Reselected || c.ID == "" || !slices.Equal(was.Tables, now.Tables) || !slices.Equal(was.ExcludeTables, now.ExcludeTables)
	next, err := c.options.resolve(c.Identity, c.catalog, c.memory)
	if err == nil && !c.options.AcceptWider {
		err = c.memory.CheckNarrow(c.catalog, next)
	}
	if err != nil {
		return fatal{err}
	}
	if slices.Equal(was.Filters, now.Filters) {
		return nil
	}
	return c.tryFilters(next.Choices)
}

// tryFilters refuses a filter with a mistake in it, which once stored could be
// mended only with --accept-wider. Other failures are left to the table's poll.
func (c *session) tryFilters(choices []catalog.Choice) error {
	for _, choice := range choices {
		if choice.Filter == "" {
			continue
		}
		if err := c.checkCondition(choice.Table, choice.Filter); err != nil {
			return fatal{err}
		}
		p := reconcile.Poll{Conn: c.conn, Source: reconcile.Source{From: choice.From()}}
		err := pg.Within(c.ctx, c.conn, pg.Read, func() error { return p.Try(c.ctx, choice.Filter) }, "set local lock_timeout = '1s'")
		if server, ok := errors.AsType[*pgconn.PgError](err); ok && server.Position > 0 && !pg.Locked(err) && server.Code != pg.InsufficientPrivilege {
			return fatal{fmt.Errorf("--filter does not work on %s: %w; names outside pg_catalog need their schema", choice.Table, err)}
		}
	}
	return nil
}

// checkCondition must be called between transactions, when the time zone is the source's own.
func (c *session) checkCondition(table *catalog.Table, condition string) error {
	return cmp.Or(track.CheckMoney(table, condition), track.CheckTimes(table, condition, c.conn.PgConn().ParameterStatus("TimeZone")))
}

// choose applies the selection to the catalog, and remembers how.
func (c *session) choose() ([]catalog.Choice, error) {
	next, err := c.options.resolve(c.Identity, c.catalog, c.memory)
	if err != nil {
		return nil, fatal{err}
	}
	for _, target := range c.options.Sinks {
		for _, pattern := range target.Patterns {
			if err := next.Memory.Expect("sink "+target.ID+": "+pattern, pattern, next.Choices); err != nil {
				return nil, fatal{fmt.Errorf("among the captured tables, %w", err)}
			}
		}
	}
	for _, notice := range next.Notices {
		c.options.Log.Warn(notice)
	}
	if !reflect.DeepEqual(c.memory, next.Memory) {
		c.memory, c.memoryChanged = next.Memory, true
	}
	return next.Choices, nil
}
