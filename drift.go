package pgwake

import (
	"time"

	track "github.com/pgwake/pgwake/internal/tables"
)

// A filter drifts if it looks beyond the row, at the clock or at another table.
// Rows then enter and leave it without being written, which neither a feed nor a
// poll of recent rows can see. So its table is compared in full at each sync, and
// now and then in a run.

// callsUnstable is true if a word names a function that is the user's, and so can be
// replaced, or an extension's that is not immutable.
const callsUnstable = `select exists (select from pg_proc p where proname = any($1::name[]) and oid >= 16384 and (provolatile <> 'i'
	or not exists (select from pg_depend where (classid, objid, deptype) = ('pg_proc'::regclass, p.oid, 'e'))))`

// noteDrift works in the open transaction of a survey.
func (c *session) noteDrift() error {
	for _, t := range c.tables.Live {
		t.Drifts = t.FilterLooksOutside()
		if t.Filter == "" || t.Drifts {
			continue
		}
		if err := c.conn.QueryRow(c.ctx, callsUnstable, t.FilterWords()).Scan(&t.Drifts); err != nil {
			return err
		}
	}
	return nil
}

func (c *session) refilterDue(t *track.Table) bool {
	return t.Drifts && t.Refiltered < c.tick && (!c.follow || time.Now().After(t.RefilterAt))
}
