package capture

import (
	"cmp"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/changelog"
	"github.com/pgwake/pgwake/internal/tables"
	"github.com/pgwake/pgwake/store"
)

// upgrade migrates a stream that formats 1 and 2 stored. Nothing is logged, and
// until its last commit it can be begun again.
func upgrade(state *changelog.State, set *tables.Set, spoolDir string) error {
	if state.Format == store.Format {
		return nil
	}
	for _, t := range set.Live {
		if err := t.UpgradeHashes(spoolDir); err != nil {
			return err
		}
	}
	state.Format = store.Format
	return nil
}

// recallOldSelection gathers the catalog.Memory from where formats 1 and 2 kept
// its parts. It must come before their documents are written again.
func recallOldSelection(from *store.Store, source string, set *tables.Set) (memory catalog.Memory, err error) {
	type oldTable struct {
		tables.Definition
		Entries []string           `json:"entries"`
		Ruled   map[string][]int16 `json:"ruled"`
	}
	old, err := store.Load[oldTable](from, "table/")
	if err != nil {
		return memory, err
	}
	// Selection and Matched had these same names in the stream's document.
	if memory, err = changelog.Load[catalog.Memory](from, changelog.StateDocument); err != nil {
		return memory, err
	}
	memory.Source = source
	memory.Partitions = catalog.PartitionsOf(set.Sources())
	for _, t := range old {
		if set.ByID(t.ID) == nil {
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
