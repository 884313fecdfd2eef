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
	return len(s.Tables) > 0 || len(s.withholding()) > 0
}

// entryOf spells one item of a Selection as its flag does.
func entryOf(flag, text string) string { return "--" + flag + " " + text }

// entryFields names the field that holds each kind of entry.
var entryFields = map[string]string{
	"table": "Selection.Tables", "exclude-table": "Selection.ExcludeTables", "filter": "Selection.Filters",
	"column": "Selection.Columns", "exclude-column": "Selection.ExcludeColumns", "redact": "Selection.Redact", "hash": "Selection.Hash",
}

// describe spells an entry for a message: "Selection.Hash users.email". The
// entry's own spelling is stored, and so cannot change.
func describe(entry string) string {
	for kind, field := range entryFields {
		if text, ok := strings.CutPrefix(entry, entryOf(kind, "")); ok {
			return field + " " + text
		}
	}
	return entry
}

// withholds reports whether an entry keeps something back from the tables that it is on.
func withholds(entry string) bool { return !strings.HasPrefix(entry, entryOf("table", "")) }

// narrowsRows reports whether an entry is a filter, or excludes a table by its name.
func narrowsRows(entry string) bool {
	return strings.HasPrefix(entry, entryOf("filter", "")) || strings.HasPrefix(entry, entryOf("exclude-table", "")) && !strings.Contains(entry, "*")
}

// withholding returns the entries that keep something back.
func (s Selection) withholding() (entries []string) {
	for flag, texts := range map[string][]string{"exclude-table": s.ExcludeTables, "column": s.Columns,
		"exclude-column": s.ExcludeColumns, "redact": s.Redact, "hash": s.Hash, "filter": s.Filters} {
		for _, text := range texts {
			entries = append(entries, entryOf(flag, text))
		}
	}
	slices.Sort(entries)
	return entries
}
