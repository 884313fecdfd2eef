package catalog

import (
	"cmp"
	"slices"
	"strings"
)

// lineage is what the catalog shows of where a table's rows were at the last Resolve.
type lineage struct {
	// previous is the table's own trace, or nil if it has just appeared.
	previous *Trace
	// replaced is another table that had its name.
	replaced *Trace
	// formerRoots are other tables that withheld something, and had one of its leaves.
	formerRoots []*Trace
}

// lineages returns that of each table. In another database only the names of traces mean anything.
func (m *Memory) lineages(tables []*Table, sameDatabase bool) (lineages []lineage) {
	byOID, byLeaf := map[uint32]*Trace{}, map[uint32]*Trace{}
	byName := map[[2]string]*Trace{}
	for _, trace := range m.Dropped {
		byName[[2]string{trace.Schema, trace.Name}] = &trace
	}
	for _, trace := range m.Traces {
		byName[[2]string{trace.Schema, trace.Name}] = &trace
		if sameDatabase {
			byOID[trace.OID] = &trace
			for leaf := range trace.Leaves {
				byLeaf[leaf] = &trace
			}
		}
	}
	for _, table := range tables {
		l := lineage{previous: byOID[table.OID]}
		if namesake := byName[[2]string{table.Schema, table.Name}]; namesake != l.previous {
			l.replaced = namesake
		}
		for _, leaf := range table.Leaves {
			if root := byLeaf[leaf.OID]; root != nil && root != l.previous && !slices.Contains(l.formerRoots, root) {
				l.formerRoots = append(l.formerRoots, root)
			}
		}
		lineages = append(lineages, l)
	}
	return lineages
}

// had reports whether an entry applied to the table, or to the one that it replaces.
func (l lineage) had(entry string) bool {
	trace := cmp.Or(l.previous, l.replaced)
	return trace != nil && slices.Contains(trace.Entries, entry)
}

// replacesTaken reports whether the table has taken the name of one that was sent.
func (l lineage) replacesTaken() bool { return l.replaced != nil && l.replaced.Taken }

// ancestor is a table that a candidate has data from.
type ancestor struct {
	*Trace
	// why ends the notice that says so.
	why string
	// guessed says that the candidate may have nothing of it after all.
	guessed bool
	// counterpart, if set, replaces the matching of columns by name in entriesFor.
	counterpart func(*Column) []string
}

// entriesFor returns the entries on the ancestor's column that a candidate's column has its data from.
func (a ancestor) entriesFor(column *Column) []string {
	if a.counterpart != nil {
		return a.counterpart(column)
	}
	return a.entriesOn(column.Name)
}

// ancestors returns the tables that the catalog shows it to have data from, its own past first.
func (c *candidate) ancestors() (ancestors []ancestor) {
	if c.previous != nil {
		ancestors = append(ancestors, ancestor{Trace: c.previous, why: "which was renamed", counterpart: func(column *Column) []string {
			return c.previous.entriesAt(c.previous.position(column.Attnum))
		}})
	}
	if c.replaced != nil {
		ancestors = append(ancestors, ancestor{Trace: c.replaced, why: "as its table replaces another", counterpart: c.byNameOrPlace(c.replaced)})
	}
	for _, root := range c.formerRoots {
		leaf := &c.Leaves[slices.IndexFunc(c.Leaves, func(l Leaf) bool { return root.Leaves[l.OID] != nil })]
		ancestors = append(ancestors, ancestor{Trace: root, why: "which has rows that were in " + root.String(), counterpart: func(column *Column) []string {
			return root.entriesAt(slices.Index(root.Leaves[leaf.OID], leaf.Attnum(column.Name)))
		}})
	}
	return ancestors
}

// byNameOrPlace returns the counterpart for a table that may have been copied and
// then had a column renamed. A new name in the place of one that has gone is taken for that.
func (c *candidate) byNameOrPlace(trace *Trace) func(*Column) []string {
	if len(c.Columns) != len(trace.Columns) || !c.hasMostOf(trace) {
		return nil
	}
	return func(column *Column) []string {
		was := trace.Columns[slices.IndexFunc(c.Columns, func(other Column) bool { return other.Attnum == column.Attnum })]
		if c.hasColumn(was.Name) || trace.positionNamed(column.Name) >= 0 {
			return trace.entriesOn(column.Name)
		}
		// What an allowlist sends is never guessed.
		return slices.DeleteFunc(slices.Clone(was.Entries), func(entry string) bool { return strings.HasPrefix(entry, allowColumn) })
	}
}

func (t *Table) hasColumn(name string) bool {
	return slices.ContainsFunc(t.Columns, func(c Column) bool { return c.Name == name })
}

func (t *Table) hasMostOf(trace *Trace) bool {
	shared := 0
	for _, column := range trace.Columns {
		if t.hasColumn(column.Name) {
			shared++
		}
	}
	return 2*shared > len(trace.Columns)
}
