package engine

import (
	"pgwake/reconcile"
	"pgwake/store"
)

// upgrade migrates a stream that formats 1 and 2 stored. Nothing is logged, and
// until its last commit it can be begun again.
func (c *session) upgrade() error {
	if c.Format == store.Format {
		return nil
	}
	for _, t := range c.tables.Live {
		switch {
		case t.Rows.Keyless():
			if err := reconcile.Rekey(t.Rows, c.options.StateDir); err != nil {
				return err
			}
		case !t.Owed.Rehash: // or its hashes are of other columns, and about to be renewed
			t.KeepOldHashes()
		}
	}
	c.Format = store.Format
	return nil
}
