package catalog

import (
	"fmt"
	"slices"
	"strings"
)

// Nothing in the catalog records a CREATE TABLE AS, an INSERT … SELECT, or a
// partition that came and went between two looks. So a table that appears is
// taken for a copy of those that it resembles.

// original is a table that withholds something, as it is or as it was at the last look.
type original struct {
	*Trace
	// lasting has the names, then and now, of each column that it had all the while.
	lasting [][2]string
}

func (o original) allIn(s *subject) bool {
	return len(o.lasting) > 0 && !slices.ContainsFunc(o.lasting, func(names [2]string) bool { return !s.has(names[0]) && !s.has(names[1]) })
}

// lends reports whether a table has most of its columns, and a name like users_backup or old_users.
func (o original) lends(s *subject) bool {
	name, own := strings.ToLower(s.Name), strings.ToLower(o.Name)
	return len(name) > len(own) && strings.Contains("_"+name+"_", "_"+own+"_") && s.hasMostOf(o.Trace)
}

func (o original) origin(s *subject) origin {
	why := "as its table looks like a copy of " + o.String()
	from := byName(o.Trace, why)
	if !o.allIn(s) {
		from = s.byNameOrPlace(o.Trace, why)
	}
	from.guessed = true
	return from
}

// appeared reports whether a table was made since the last look. At a stream's first
// none was, and having the same columns then proves too little.
func (r *resolver) appeared(s *subject) bool {
	wasPartition := func(leaf Leaf) bool {
		_, found := slices.BinarySearch(r.past.Partitions, leaf.OID)
		return found
	}
	return r.acquainted && s.own == nil && !slices.ContainsFunc(s.Leaves, wasPartition)
}

// copiedColumns returns the tables whose column rules a subject should have.
func (r *resolver) copiedColumns(s *subject, originals []original) (origins []origin) {
	if s.own != nil && s.Attributes <= s.own.Attributes {
		return nil
	}
	appeared := r.appeared(s)
	for _, o := range originals {
		var copied bool
		if s.own == nil {
			copied = o.lends(s) || appeared && o.allIn(s)
		} else {
			copied = o.lends(s) && s.gainedRuledColumn(o.Trace) // it is being built a column at a time
		}
		if copied {
			origins = append(origins, o.origin(s))
		}
	}
	return origins
}

func (s *subject) gainedRuledColumn(of *Trace) bool {
	return slices.ContainsFunc(s.Columns, func(column Column) bool {
		return int(column.Attnum) > s.own.Attributes && len(of.entriesOn(column.Name)) > 0
	})
}

// copiedRows returns the tables whose filter or exclusion a subject should have.
// A wrong guess would lose rows, so it takes more than having the same columns.
func (r *resolver) copiedRows(s *subject) (origins []origin) {
	if !r.appeared(s) || s.namesake != nil && s.namesake.Taken {
		return nil
	}
	for _, trace := range r.narrowed {
		o := original{Trace: trace, lasting: lastingColumns(trace, trace)}
		partition := trace.Leaves[trace.OID] == nil && len(trace.Columns) == len(s.Columns)
		if (partition || o.lends(s) || slices.Contains(s.Parents, trace.OID)) && o.allIn(s) {
			origins = append(origins, origin{Trace: trace, why: "which looks like a copy or a part of " + trace.String(), guessed: true})
		}
	}
	return origins
}

// originals returns each distinct table with column rules once, as many schemas may have the same.
func (r *resolver) originals() (originals []original) {
	seen := map[string]bool{}
	add := func(trace, other *Trace) {
		if !trace.ruled() {
			return
		}
		o := original{Trace: trace, lasting: lastingColumns(trace, other)}
		if likeness := fmt.Sprintf("%q %v %q", trace.Name, trace.Columns, o.lasting); !seen[likeness] {
			seen[likeness] = true
			originals = append(originals, o)
		}
	}
	for _, s := range r.subjects {
		now := new(s.trace())
		if s.own == nil || len(s.own.Columns) == 0 {
			add(now, now)
			continue
		}
		add(now, s.own)
		add(s.own, now)
	}
	for i := range r.past.Traces {
		add(&r.past.Traces[i], &r.past.Traces[i]) // it may have been dropped since
	}
	return originals
}

func lastingColumns(trace, other *Trace) (names [][2]string) {
	for _, column := range trace.Columns {
		if i := slices.IndexFunc(other.Columns, func(c TracedColumn) bool { return c.Attnum == column.Attnum }); i >= 0 {
			names = append(names, [2]string{column.Name, other.Columns[i].Name})
		}
	}
	return names
}
