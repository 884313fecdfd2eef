package engine

import (
	"time"

	"pgwake/internal/track"
)

// A filter drifts if it looks beyond the row, at the clock or at another table.
// Rows then enter and leave it without being written, which neither a feed nor a
// poll of recent rows can see. So its table is compared in full at each sync, and
// now and then in a run.

// noteDrift works in the open transaction of a survey.
func (c *session) noteDrift() error {
	for _, t := range c.tables.Live {
		t.Drifts = t.FilterLooksOutside()
		if t.Filter == "" || t.Drifts {
			continue
		}
		// Built-in functions that are not immutable depend only on pinned settings, but for those named above.
		const callsUnstable = "select exists (select from pg_proc where proname = any($1::name[]) and provolatile <> 'i' and oid >= 16384)"
		if err := c.conn.QueryRow(c.ctx, callsUnstable, t.FilterWords()).Scan(&t.Drifts); err != nil {
			return err
		}
	}
	return nil
}

func (c *session) refilterDue(t *track.Table) bool {
	return t.Drifts && t.Refiltered < c.tick && (!c.follow || time.Now().After(t.RefilterAt))
}
