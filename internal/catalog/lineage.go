package catalog

import "slices"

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

func indexTraces(traces []Trace, sameDatabase bool) traceIndex {
	index := traceIndex{byOID: map[uint32]*Trace{}, byLeaf: map[uint32]*Trace{}, byName: map[[2]string]*Trace{}}
	for i := range traces {
		trace := &traces[i]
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
		origins = append(origins, origin{s.own, "which was renamed", func(column *Column) []string {
			return entriesOf(s.own, func(c TracedColumn) bool { return c.Attnum == column.Attnum })
		}})
	}
	if s.namesake != nil {
		origins = append(origins, byName(s.namesake, "as its table replaces another"))
	}
	for _, donor := range s.donors {
		leaf := &s.Leaves[slices.IndexFunc(s.Leaves, func(l Leaf) bool { return donor.Leaves[l.OID] != nil })]
		origins = append(origins, origin{donor, "which has rows that were in " + donor.String(), func(column *Column) []string {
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
	return origin{trace, why, func(column *Column) []string {
		return entriesOf(trace, func(c TracedColumn) bool { return c.Name == column.Name })
	}}
}

func entriesOf(trace *Trace, test func(TracedColumn) bool) (entries []string) {
	for _, column := range trace.Columns {
		if test(column) {
			entries = append(entries, column.Entries...)
		}
	}
	return entries
}
