package pgwake

import (
	"fmt"
	"strings"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/detect"
	"github.com/pgwake/pgwake/internal/pg"
	track "github.com/pgwake/pgwake/internal/tables"
	"github.com/pgwake/pgwake/reconcile"
)

// A glance finds, in one transaction, which of many small tables are unchanged.
// That spares each of those a poll, with round trips of its own.
const (
	// glanceLeaves bounds the locks that it takes, and glanceRows how long it holds them.
	glanceLeaves = 100
	glanceRows   = 100_000
)

// glanceable reports whether a table's poll is due, and would be a plain one.
func (c *session) glanceable(t *track.Table) bool {
	return t.Glanced < c.tick && c.pollDue(t) && !t.Joined && !t.Indebted() && t.Announced && t.Err == nil && t.Sweep == nil &&
		t.Source.Lockable() && t.Filter == "" && !t.Seen.IsZero() && c.Newest-t.Seen.Xmin < horizonLimit &&
		t.Rows.Index.Rows <= glanceRows/4 && len(t.Source.Leaves) <= glanceLeaves/4 &&
		detect.Unreadable(t.Source, c.server.Role, t.Hidden) == nil
}

// nextGlance returns the tables to glance at together, or none.
func (c *session) nextGlance() (tables []*track.Table) {
	var leaves int
	var rows int64
	for _, t := range c.tables.Live {
		if !c.glanceable(t) {
			continue
		}
		if leaves, rows = leaves+max(1, len(t.Source.Leaves)), rows+t.Rows.Index.Rows; leaves > glanceLeaves || rows > glanceRows {
			break
		}
		tables = append(tables, t)
	}
	if len(tables) < 2 {
		return nil
	}
	return tables
}

// glance leaves to their polls the tables that have changed, and all of them
// if anything is amiss.
func (c *session) glance(tables []*track.Table) error {
	var names []string
	for _, t := range tables {
		t.Glanced, names = c.tick, append(names, t.Source.From())
	}
	// Waiting for one table, or reading one that has grown large, would keep the application's DDL from all the others.
	lock := "set local statement_timeout = '1s'; lock table " + strings.Join(names, ", ") + " in access share mode nowait"
	m, err := c.begin(lock, unalteredSQL(tables), "")
	defer pg.Rollback(c.ctx, c.conn) // it only reads
	var unchanged []bool
	if err == nil && m.extra == "t" && m.typesStamp == c.typesStamp {
		polls := make([]*reconcile.Poll, len(tables))
		for i, t := range tables {
			polls[i] = &reconcile.Poll{Source: t.View.Source, Table: t.Rows, Since: t.Seen.Xmin}
		}
		unchanged, err = reconcile.Unchanged(c.ctx, c.conn, polls)
	}
	if pg.Code(err) != "" && !c.conn.IsClosed() {
		return nil
	}
	for i, same := range unchanged {
		if same {
			c.noteLevel(tables[i], m)
		}
	}
	return err
}

// unalteredSQL is true if the tables have the names, files and definitions
// that the last survey found.
func unalteredSQL(tables []*track.Table) string {
	var known []string
	for _, t := range tables {
		known = append(known, fmt.Sprintf("(%d::oid, %s, %s)", t.Source.OID, pg.Literal(t.Source.Ident()), pg.Literal(t.Source.Fingerprint)))
	}
	return "(select bool_and((" + catalog.InPlaceSQL("known.oid", "known.name") + " and " + catalog.TableFingerprintSQL("known.oid", true) + " = known.stamp) is true) from (values " +
		strings.Join(known, ", ") + ") known(oid, name, stamp))"
}
