package catalog

import (
	"fmt"
	"slices"
)

// applyColumnRules puts each rule on the columns that it names, and on all to
// which their data can be seen to have gone.
func (r *resolver) applyColumnRules() {
	if len(r.columnRules) == 0 {
		return
	}
	for _, c := range r.candidates {
		for _, from := range c.ancestors() {
			r.inherit(c, from)
		}
		for _, rule := range r.columnRules {
			if rule.namesTable(c.Table) {
				c.applyNamed(rule)
			}
		}
	}
	// A rule goes on to inheritance children, copies and generated columns, and from them to others.
	for changed := true; changed; {
		changed = false
		originals := r.originals()
		for _, c := range r.candidates {
			for _, from := range append(r.parents(c), r.copiedColumns(c, originals)...) {
				changed = r.inherit(c, from) || changed
			}
			changed = c.inheritInputs() || changed
		}
	}
}

// applyNamed applies a rule that names the table.
func (c *candidate) applyNamed(r *rule) {
	isNew := !c.hasRule(r)
	c.addRule(r)
	for _, column := range c.Columns {
		if r.namesColumn(&column) {
			c.addToColumn(column.Attnum, r.entry)
		} else if isNew && r.allows() {
			c.addToColumn(column.Attnum, r.unlistedEntry())
		}
	}
}

func (r *resolver) parents(c *candidate) (parents []ancestor) {
	for _, oid := range c.Parents {
		if parent := r.byOID[oid]; parent != nil {
			parents = append(parents, ancestor{Trace: parent.trace(), why: "which derives from " + parent.String(), guessed: true})
		}
	}
	return parents
}

// inherit gives a candidate the column rules of an ancestor, and reports whether any was new to it.
func (r *resolver) inherit(c *candidate, from ancestor) (changed bool) {
	for _, rule := range r.columnRules {
		if !slices.Contains(from.Entries, rule.entry) || rule.allows() && from.guessed && !r.needsAllowlist(c, from) {
			continue
		}
		changed = c.inheritRule(rule, from) || changed
	}
	return changed
}

// needsAllowlist reports whether a table that may have another's data should take its
// allowlist: not if it has one of its own, nor if the other's withholds nothing.
func (r *resolver) needsAllowlist(c *candidate, from ancestor) bool {
	own := slices.ContainsFunc(r.columnRules, func(rule *rule) bool { return rule.allows() && !rule.table.wild() && rule.namesTable(c.Table) })
	unlisted := func(column TracedColumn) bool {
		return !slices.ContainsFunc(r.columnRules, func(rule *rule) bool { return rule.lists(column.Entries) })
	}
	return !own && slices.ContainsFunc(from.Columns, unlisted)
}

func (c *candidate) inheritRule(r *rule, from ancestor) (changed bool) {
	namesTable := r.namesTable(c.Table)
	// An allowlist that moves concerns the whole table, so its columns need no notices.
	movedAllowlist := r.allows() && from.String() != c.String()
	if !c.hasRule(r) {
		c.addRule(r)
		c.inherited[r.entry] = !namesTable
		changed = true
		if movedAllowlist && !namesTable {
			c.notify(r, c.String(), from.why)
		}
	}
	for _, column := range c.Columns {
		entries := from.entriesFor(&column)
		if slices.Contains(entries, r.unlistedEntry()) {
			c.addToColumn(column.Attnum, r.unlistedEntry())
		}
		namesColumn := r.namesColumn(&column)
		applies := namesColumn || slices.Contains(entries, r.entry)
		if !applies || !c.addToColumn(column.Attnum, r.entry) {
			continue
		}
		changed = true
		switch {
		case c.previous != nil && c.previous.String() == c.String() && slices.Contains(c.previous.entriesOn(column.Name), r.entry):
			// It was there before, under the same names, and is no news.
		case c.columnHas(column.Attnum, r.unlistedEntry()):
			c.notices = append(c.notices, fmt.Sprintf("%s.%s stays withheld, as %s passed it over under another name", c, column.Name, r.label))
		case !movedAllowlist && (!namesTable || !namesColumn):
			c.notify(r, c.String()+"."+column.Name, from.why)
		}
	}
	return changed
}

// inheritInputs gives each generated column the rules on the columns that it is computed from.
func (c *candidate) inheritInputs() (changed bool) {
	for _, column := range c.Columns {
		for _, input := range column.Inputs {
			for _, r := range c.rules {
				if !r.allows() && c.columnHas(input, r.entry) && c.addToColumn(column.Attnum, r.entry) {
					c.notify(r, c.String()+"."+column.Name, "which is computed from "+c.Column(input).Name)
					changed = true
				}
			}
		}
	}
	return changed
}
