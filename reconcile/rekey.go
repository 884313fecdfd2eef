package reconcile

import (
	"pgwake/internal/ledger"
	"pgwake/store"
)

// Rekey renews the hashes of a table without a key from the index's own images.
// It can be run again after an interruption.
func Rekey(table *ledger.Table, spoolDir string) error {
	keys := spool{dir: spoolDir}
	defer keys.close()
	err := table.Index.Scan(func(key, _ []byte) error { return keys.add(&ledger.Version{Key: key}) }, store.Span{})
	if err != nil {
		return err
	}
	return keys.each(func(v *ledger.Version) error {
		if err := table.Rekey(v.Key); err != nil {
			return err
		}
		return table.Checkpoint()
	})
}
