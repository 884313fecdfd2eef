package catalog

import (
	"slices"
	"strings"
)

// lineage is what the catalog shows of where a table's rows were at the last look.
type lineage struct {
	// own is the table's own trace, or nil if it has just appeared.
	own *Trace
	// namesake is another table that had its name.
	namesake *Trace
	// donors are other tables that withheld something, and had one of its leaves.
	donors []*Trace
}

// traceIndex finds traces. In another database only their names mean anything.
type traceIndex struct {
	byOID, byLeaf map[uint32]*Trace
	byName        map[[2]string]*Trace
}

func indexTraces(memory Memory, sameDatabase bool) traceIndex {
	index := traceIndex{byOID: map[uint32]*Trace{}, byLeaf: map[uint32]*Trace{}, byName: map[[2]string]*Trace{}}
	for i, trace := range memory.Dropped {
		index.byName[[2]string{trace.Schema, trace.Name}] = &memory.Dropped[i]
	}
	for i := range memory.Traces {
		trace := &memory.Traces[i]
		index.byName[[2]string{trace.Schema, trace.Name}] = trace
		if !sameDatabase {
			continue
		}
		index.byOID[trace.OID] = trace
		for leaf := range trace.Leaves {
			index.byLeaf[leaf] = trace
		}
	}
	return index
}

func (index traceIndex) subjectFor(table *Table) *subject {
	s := &subject{Table: table, ruled: map[int16][]string{}, followed: map[string]bool{}}
	s.own = index.byOID[table.OID]
	if namesake := index.byName[[2]string{table.Schema, table.Name}]; namesake != s.own {
		s.namesake = namesake
	}
	for _, leaf := range table.Leaves {
		if donor := index.byLeaf[leaf.OID]; donor != nil && donor != s.own && !slices.Contains(s.donors, donor) {
			s.donors = append(s.donors, donor)
		}
	}
	return s
}

// had reports whether an entry applied to the table, or to the one that it replaces.
func (l lineage) had(entry string) bool {
	trace := l.own
	if trace == nil {
		trace = l.namesake
	}
	return trace != nil && slices.Contains(trace.Entries, entry)
}

// origin is a table that another has data from.
type origin struct {
	*Trace
	// why ends a sentence that says so.
	why string
	// guessed says that the table may have nothing of it after all.
	guessed bool
	// counterpart returns the entries on the column that one's data comes from.
	counterpart func(*Column) []string
}

// sameRows returns the tables of which all this one's rows were a part.
func (s *subject) sameRows() []origin {
	if s.own != nil {
		return s.origins()[:1]
	}
	return s.origins()
}

// origins returns the tables that the catalog shows it to have data from, its own past first.
func (s *subject) origins() (origins []origin) {
	if s.own != nil {
		origins = append(origins, origin{Trace: s.own, why: "which was renamed", counterpart: func(column *Column) []string {
			return s.own.entriesWhere(func(c TracedColumn) bool { return c.Attnum == column.Attnum })
		}})
	}
	if s.namesake != nil {
		origins = append(origins, s.byNameOrPlace(s.namesake, "as its table replaces another"))
	}
	for _, donor := range s.donors {
		leaf := &s.Leaves[slices.IndexFunc(s.Leaves, func(l Leaf) bool { return donor.Leaves[l.OID] != nil })]
		origins = append(origins, origin{Trace: donor, why: "which has rows that were in " + donor.String(), counterpart: func(column *Column) []string {
			if i := slices.Index(donor.Leaves[leaf.OID], leaf.Attnum(column.Name)); i >= 0 {
				return donor.Columns[i].Entries
			}
			return nil
		}})
	}
	return origins
}

// byName returns an origin whose columns are known by their names.
func byName(trace *Trace, why string) origin {
	return origin{Trace: trace, why: why, counterpart: func(column *Column) []string { return trace.entriesOn(column.Name) }}
}

// byNameOrPlace is byName for a table that may have been copied and then had a
// column renamed. A new name in the place of one that has gone is taken for that.
func (s *subject) byNameOrPlace(trace *Trace, why string) origin {
	from := byName(trace, why)
	if len(s.Columns) != len(trace.Columns) || !s.hasMostOf(trace) {
		return from
	}
	from.counterpart = func(column *Column) []string {
		was := trace.Columns[slices.IndexFunc(s.Columns, func(c Column) bool { return c.Attnum == column.Attnum })]
		if s.has(was.Name) || slices.ContainsFunc(trace.Columns, func(c TracedColumn) bool { return c.Name == column.Name }) {
			return trace.entriesOn(column.Name)
		}
		// What an allowlist sends is never guessed.
		return slices.DeleteFunc(slices.Clone(was.Entries), func(entry string) bool { return strings.HasPrefix(entry, entryOf("column", "")) })
	}
	return from
}
