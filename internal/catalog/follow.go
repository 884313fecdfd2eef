package catalog

import (
	"fmt"
	"slices"
	"strings"
)

// inherit puts on a subject the column rules of a table that it has data from,
// and reports whether any was new to it.
func (r *resolver) inherit(s *subject, from origin) (changed bool) {
	for _, rule := range r.rules {
		if slices.Contains(from.Entries, rule.entry) {
			changed = s.inheritRule(rule, from) || changed
		}
	}
	return changed
}

func (s *subject) inheritRule(rule columnRule, from origin) (changed bool) {
	unnamed := !rule.namesTable(s.Table)
	// An allowlist that moves concerns the whole table, so its columns need no notices.
	asWhole := rule.allows() && from.String() != s.String()
	if !slices.Contains(s.entries, rule.entry) {
		s.bear(rule.entry)
		s.followed[rule.entry] = unnamed
		changed = true
		if asWhole && unnamed {
			s.notify(rule.entry, s.String(), from.why)
		}
	}
	for _, column := range s.Columns {
		entries := from.counterpart(&column)
		if slices.Contains(entries, rule.passedOver()) {
			s.mark(column.Attnum, rule.passedOver())
		}
		named := rule.namesColumn(&column)
		applies := named || slices.Contains(entries, rule.entry)
		if !applies || !s.mark(column.Attnum, rule.entry) {
			continue
		}
		changed = true
		if (unnamed || !named) && !asWhole && !s.knewAs(&column, rule.entry) {
			s.notify(rule.entry, s.String()+"."+column.Name, from.why)
		}
	}
	return changed
}

// knewAs reports whether an entry was on a column at the last look, under the same names.
func (s *subject) knewAs(column *Column, entry string) bool {
	if s.own == nil || s.own.String() != s.String() {
		return false
	}
	return slices.Contains(entriesOf(s.own, func(c TracedColumn) bool { return c.Name == column.Name }), entry)
}

// spread carries rules on to generated columns, inheritance children and copies,
// until there is nowhere left for them to go.
func (r *resolver) spread() {
	for changed := true; changed; {
		changed = false
		originals := r.originals()
		for _, s := range r.subjects {
			for _, oid := range s.Parents {
				if parent := r.byOID[oid]; parent != nil {
					changed = r.inherit(s, byName(new(parent.trace()), "which derives from "+parent.String())) || changed
				}
			}
			if s.own == nil {
				changed = r.inheritAsCopy(s, originals) || changed
			}
			changed = r.inheritInputs(s) || changed
		}
	}
}

func (r *resolver) inheritInputs(s *subject) (changed bool) {
	for _, column := range s.Columns {
		for _, input := range column.Inputs {
			for _, rule := range r.rules {
				if !rule.allows() && s.marked(input, rule.entry) && s.mark(column.Attnum, rule.entry) {
					s.notify(rule.entry, s.String()+"."+column.Name, "which is computed from "+s.Column(input).Name)
					changed = true
				}
			}
		}
	}
	return changed
}

// inheritAsCopy treats a table that has just appeared as a copy of those that it
// resembles. Nothing in the catalog records a CREATE TABLE AS, or an INSERT … SELECT.
func (r *resolver) inheritAsCopy(s *subject, originals []original) (changed bool) {
	has := make(map[string]bool, len(s.Columns))
	for _, column := range s.Columns {
		has[column.Name] = true
	}
	// To a new stream every table is new, so there the columns alone prove too little.
	for _, o := range originals {
		if r.acquainted && o.allIn(has) || namedAfter(s.Name, o.Name) && o.mostIn(has) {
			changed = r.inherit(s, byName(o.Trace, "as its table looks like a copy of "+o.String())) || changed
		}
	}
	return changed
}

// namedAfter reports whether a name is like users_backup or old_users.
func namedAfter(name, original string) bool {
	return len(name) > len(original) && strings.Contains("_"+name+"_", "_"+original+"_")
}

// original is a table with column rules, as it is or as it was at the last look.
type original struct {
	*Trace
	// lasting has the names, then and now, of each column that it had all the while.
	lasting [][2]string
}

func (o original) allIn(has map[string]bool) bool {
	return len(o.lasting) > 0 && !slices.ContainsFunc(o.lasting, func(names [2]string) bool { return !has[names[0]] && !has[names[1]] })
}

func (o original) mostIn(has map[string]bool) bool {
	shared := 0
	for _, column := range o.Columns {
		if has[column.Name] {
			shared++
		}
	}
	return 2*shared > len(o.Columns)
}

// originals returns each distinct one once, as many schemas may have the same tables.
func (r *resolver) originals() (originals []original) {
	seen := map[string]bool{}
	add := func(trace, other *Trace) {
		if !slices.ContainsFunc(trace.Columns, func(c TracedColumn) bool { return len(c.Entries) > 0 }) {
			return
		}
		o := original{Trace: trace}
		for _, column := range trace.Columns {
			if i := slices.IndexFunc(other.Columns, func(c TracedColumn) bool { return c.Attnum == column.Attnum }); i >= 0 {
				o.lasting = append(o.lasting, [2]string{column.Name, other.Columns[i].Name})
			}
		}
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
