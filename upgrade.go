package pgwake

import (
	"cmp"
	"slices"

	"github.com/pgwake/pgwake/catalog"
	track "github.com/pgwake/pgwake/internal/tables"
	"github.com/pgwake/pgwake/reconcile"
	"github.com/pgwake/pgwake/store"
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

// recallOldSelection gathers the catalog.Memory from where formats 1 and 2 kept
// its parts. It must come before their documents are written again.
func (s *Stream) recallOldSelection() (memory catalog.Memory, err error) {
	type oldTable struct {
		track.Definition
		Entries []string           `json:"entries"`
		Ruled   map[string][]int16 `json:"ruled"`
	}
	tables, err := store.Load[oldTable](s.store, "table/")
	if err != nil {
		return memory, err
	}
	// Selection and Matched had these same names in the stream's document.
	if memory, err = loadOne[catalog.Memory](s.store, "stream"); err != nil {
		return memory, err
	}
	memory.Source = s.Identity
	memory.Partitions = catalog.PartitionsOf(s.tables.Sources())
	for _, t := range tables {
		if !slices.ContainsFunc(s.tables.Live, func(live *track.Table) bool { return live.ID == t.ID }) {
			continue
		}
		ruled := map[int16][]string{}
		for entry, attnums := range t.Ruled {
			for _, attnum := range attnums {
				ruled[attnum] = append(ruled[attnum], entry)
			}
		}
		memory.Traces = append(memory.Traces, catalog.TraceOf(t.Source, true, t.Entries, ruled))
		memory.MaskKey = cmp.Or(memory.MaskKey, t.MaskKey)
	}
	return memory, nil
}
