package catalog

import "slices"

// Memory is what a stream recalls of its Selection. With it a rule follows its
// data through DDL, a name that has gone is not taken for a misspelling, and a
// start that would send more than the last is noticed. A Postgres sink keeps a copy.
type Memory struct {
	Selection Selection `json:"selection"`
	// MaskKey is a fingerprint of the key that hashes columns.
	MaskKey string `json:"mask_key,omitempty"`
	// Matched holds the entries that have ever matched something. An entry is one
	// item of a Selection, spelled as a flag: "--hash users.email".
	Matched map[string]bool `json:"matched"`
	// Traces describe the tables of the database Source, as last resolved.
	Source string  `json:"source"`
	Traces []Trace `json:"traces"`
	// Partitions are the OIDs of all its partitions, in order.
	Partitions []uint32 `json:"partitions,omitempty"`
	// Dropped are the last traces of tables with column rules whose names are now
	// free, oldest first. A restore drops a table long before it is back.
	Dropped []Trace `json:"dropped,omitempty"`
}

// Trace says which entries applied to a table.
type Trace struct {
	OID     uint32   `json:"oid"`
	Schema  string   `json:"schema"`
	Name    string   `json:"name"`
	Taken   bool     `json:"taken,omitempty"`
	Entries []string `json:"entries,omitempty"`
	// Unkeyed says that it is sent without its key, as that is withheld.
	Unkeyed bool `json:"unkeyed,omitempty"`
	// Attributes is as in Table.
	Attributes int `json:"attributes"`
	// Columns are given for a table that withholds anything, and Leaves then has
	// their attnums in each leaf.
	Columns []TracedColumn     `json:"columns,omitempty"`
	Leaves  map[uint32][]int16 `json:"leaves,omitempty"`
}

// TracedColumn says which column rules applied to a column.
type TracedColumn struct {
	Attnum  int16    `json:"attnum"`
	Name    string   `json:"name"`
	Entries []string `json:"entries,omitempty"`
}

// TraceOf returns the trace of a table to which these entries apply, and of whose
// columns those in ruled, by attnum.
func TraceOf(table *Table, taken bool, entries []string, ruled map[int16][]string) Trace {
	trace := Trace{OID: table.OID, Schema: table.Schema, Name: table.Name, Taken: taken, Entries: entries, Attributes: table.Attributes}
	if !slices.ContainsFunc(entries, withholds) {
		return trace
	}
	trace.Leaves = map[uint32][]int16{}
	for _, column := range table.Columns {
		trace.Columns = append(trace.Columns, TracedColumn{Attnum: column.Attnum, Name: column.Name, Entries: ruled[column.Attnum]})
		for _, leaf := range table.Leaves {
			trace.Leaves[leaf.OID] = append(trace.Leaves[leaf.OID], leaf.Attnum(column.Name))
		}
	}
	return trace
}

func (t *Trace) String() string { return t.Schema + "." + t.Name }

// ruled reports whether a rule was on any of its columns.
func (t *Trace) ruled() bool {
	return slices.ContainsFunc(t.Columns, func(c TracedColumn) bool { return len(c.Entries) > 0 })
}

func (t *Trace) entriesOn(column string) []string {
	return t.entriesWhere(func(c TracedColumn) bool { return c.Name == column })
}

func (t *Trace) entriesWhere(test func(TracedColumn) bool) []string {
	if i := slices.IndexFunc(t.Columns, test); i >= 0 {
		return t.Columns[i].Entries
	}
	return nil
}

// PartitionsOf returns Memory.Partitions for these tables.
func PartitionsOf(tables []*Table) (oids []uint32) {
	for _, table := range tables {
		if table.Kind == "p" {
			oids = append(oids, table.LeafOIDs()...)
		}
	}
	slices.Sort(oids)
	return oids
}

// droppedKept bounds Memory.Dropped, as a job may make and drop a dated table every night.
const droppedKept = 1000

// droppedFrom returns the next Dropped, given the tables that there are now.
func (m *Memory) droppedFrom(tables []*Table) (dropped []Trace) {
	names, oids := map[[2]string]bool{}, map[uint32]bool{}
	for _, table := range tables {
		names[[2]string{table.Schema, table.Name}] = true
		oids[table.OID] = true
	}
	for _, trace := range slices.Concat(m.Dropped, m.Traces) {
		if trace.ruled() && !oids[trace.OID] && !names[[2]string{trace.Schema, trace.Name}] {
			trace.Taken, trace.Leaves = false, nil
			dropped = append(dropped, trace)
		}
	}
	return dropped[max(0, len(dropped)-droppedKept):]
}

// Expect returns an error unless a pattern matches one of choices, or has matched before.
func (m *Memory) Expect(entry, pattern string, choices []Choice) error {
	names := matcher{matched: m.Matched}
	for _, choice := range choices {
		names.tables = append(names.tables, choice.Table)
	}
	_, _, err := names.matchText(entry, pattern)
	return err
}
