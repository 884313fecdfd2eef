package catalog

import (
	"fmt"
	"slices"
	"strings"
)

// Nothing in the catalog records a CREATE TABLE AS, an INSERT … SELECT, or a
// partition that came and went between two reads. So a table that appears is
// taken for a copy of those that it resembles.

// original is a table that withholds something, as it is or as it was at the last Resolve.
type original struct {
	*Trace
	// lasting has both names, then and now, of each column that it had all the while.
	lasting [][2]string
}

// newOriginal takes two traces of one table.
func newOriginal(trace, other *Trace) original {
	o := original{Trace: trace}
	for _, column := range trace.Columns {
		if i := other.position(column.Attnum); i >= 0 {
			o.lasting = append(o.lasting, [2]string{column.Name, other.Columns[i].Name})
		}
	}
	return o
}

func (t *Table) hasAllOf(o original) bool {
	lacks := func(names [2]string) bool { return !t.hasColumn(names[0]) && !t.hasColumn(names[1]) }
	return len(o.lasting) > 0 && !slices.ContainsFunc(o.lasting, lacks)
}

// takesAfter reports whether the table has most of another's columns, and a name like users_backup or old_users.
func (t *Table) takesAfter(other *Trace) bool {
	name, stem := strings.ToLower(t.Name), strings.ToLower(other.Name)
	return len(name) > len(stem) && strings.Contains("_"+name+"_", "_"+stem+"_") && t.hasMostOf(other)
}

// appeared reports whether a table was made since the last Resolve. At a stream's
// first none was, and having the same columns then proves too little.
func (r *resolver) appeared(c *candidate) bool {
	wasPartition := func(leaf Leaf) bool {
		_, found := slices.BinarySearch(r.past.Partitions, leaf.OID)
		return found
	}
	return r.sameDatabase && c.previous == nil && !slices.ContainsFunc(c.Leaves, wasPartition)
}

// copiedColumns returns the originals whose column rules a candidate should have.
func (r *resolver) copiedColumns(c *candidate, originals []original) (ancestors []ancestor) {
	if c.previous != nil && c.Attributes <= c.previous.Attributes {
		return nil
	}
	appeared := r.appeared(c)
	for _, o := range originals {
		// A table that was there already may be a copy that is built a column at a time.
		resembles := c.takesAfter(o.Trace) && (c.previous == nil || c.gainedRuledColumn(o.Trace))
		if resembles || appeared && c.hasAllOf(o) {
			from := ancestor{Trace: o.Trace, why: "as its table looks like a copy of " + o.String(), guessed: true}
			if !c.hasAllOf(o) {
				from.counterpart = c.byNameOrPlace(o.Trace)
			}
			ancestors = append(ancestors, from)
		}
	}
	return ancestors
}

func (c *candidate) gainedRuledColumn(of *Trace) bool {
	return slices.ContainsFunc(c.Columns, func(column Column) bool {
		return int(column.Attnum) > c.previous.Attributes && len(of.entriesOn(column.Name)) > 0
	})
}

// copiedRows returns the tables whose filter or exclusion a candidate should have.
// A wrong guess would lose rows, so it takes more than having the same columns.
func (r *resolver) copiedRows(c *candidate) (ancestors []ancestor) {
	if !r.appeared(c) || c.replacesTaken() {
		return nil
	}
	for _, trace := range r.narrowed {
		// Only a partitioned table is not its own leaf.
		likePartition := trace.Leaves[trace.OID] == nil && len(trace.Columns) == len(c.Columns)
		related := likePartition || c.takesAfter(trace) || slices.Contains(c.Parents, trace.OID)
		if related && c.hasAllOf(newOriginal(trace, trace)) {
			ancestors = append(ancestors, ancestor{Trace: trace, why: "which looks like a copy or a part of " + trace.String(), guessed: true})
		}
	}
	return ancestors
}

// originals returns each distinct table with column rules once, as many schemas may have the same.
func (r *resolver) originals() (originals []original) {
	seen := map[string]bool{}
	add := func(trace, other *Trace) {
		if !trace.hasColumnRule() {
			return
		}
		o := newOriginal(trace, other)
		if likeness := fmt.Sprintf("%q %v %q", trace.Name, trace.Columns, o.lasting); !seen[likeness] {
			seen[likeness] = true
			originals = append(originals, o)
		}
	}
	for _, c := range r.candidates {
		now := c.trace()
		if c.previous == nil || len(c.previous.Columns) == 0 {
			add(now, now)
		} else {
			add(now, c.previous)
			add(c.previous, now)
		}
	}
	for _, trace := range r.past.Traces {
		add(&trace, &trace) // it may have been dropped since
	}
	return originals
}
