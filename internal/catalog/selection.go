package catalog

import (
	"slices"
	"strings"
)

// Selection is the user's choice of tables, columns and rows.
type Selection struct {
	// Tables and ExcludeTables are patterns such as orders, sales.* or "Odd Name".
	Tables        []string `json:"tables,omitempty"`
	ExcludeTables []string `json:"exclude_tables,omitempty"`
	// Columns, ExcludeColumns, Redact and Hash are TABLE.COLUMN, where TABLE is a
	// pattern. A table that Columns names sends those columns alone.
	Columns        []string `json:"columns,omitempty"`
	ExcludeColumns []string `json:"exclude_columns,omitempty"`
	Redact         []string `json:"redact,omitempty"`
	Hash           []string `json:"hash,omitempty"`
	// Filters are TABLE:CONDITION, where CONDITION is SQL over the table's columns.
	Filters []string `json:"filters,omitempty"`
	// Before switches on whole previous rows for every table.
	Before bool `json:"before,omitempty"`
}

// Withholds reports whether the selection keeps anything back.
func (s Selection) Withholds() bool {
	return len(slices.Concat(s.Tables, s.ExcludeTables, s.Columns, s.ExcludeColumns, s.Redact, s.Hash, s.Filters)) > 0
}

// entryOf spells one item of a Selection as its flag does.
func entryOf(flag, text string) string { return "--" + flag + " " + text }

// withholds reports whether an entry keeps something back from the tables that it is on.
func withholds(entry string) bool { return !strings.HasPrefix(entry, entryOf("table", "")) }
