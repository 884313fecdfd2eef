package reconcile

import (
	"github.com/pgwake/pgwake/changelog"
	"github.com/pgwake/pgwake/store"
)

// Rekey renews the hashes of a table without a key from the index's own images.
// It can be run again after an interruption.
func Rekey(table *changelog.Table, spoolDir string) error {
	keys := spool{dir: spoolDir}
	defer keys.reset()
	err := table.Index.Scan(func(key, _ []byte) error { return keys.addKey(key) }, store.Span{})
	if err != nil {
		return err
	}
	return keys.each(func(v *changelog.Version) error {
		if err := table.Rekey(v.Key); err != nil {
			return err
		}
		return table.CommitIfFull()
	})
}
