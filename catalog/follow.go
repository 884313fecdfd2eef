package catalog

import (
	"fmt"
	"slices"
)

// inherit puts on a subject the column rules of a table that it has data from,
// and reports whether any was new to it.
func (r *resolver) inherit(s *subject, from origin) (changed bool) {
	for _, rule := range r.rules {
		if !slices.Contains(from.Entries, rule.entry) || rule.allows() && from.guessed && !r.needsAllowlist(s, from) {
			continue
		}
		changed = s.inheritRule(rule, from) || changed
	}
	return changed
}

// needsAllowlist reports whether a table that may have another's data should take its
// allowlist: not if it has one of its own, nor if the other's withholds nothing.
func (r *resolver) needsAllowlist(s *subject, from origin) bool {
	own := slices.ContainsFunc(r.rules, func(rule columnRule) bool { return rule.allows() && !rule.table.wild() && rule.namesTable(s.Table) })
	unlisted := func(c TracedColumn) bool {
		return !slices.ContainsFunc(r.rules, func(rule columnRule) bool { return rule.allows() && rule.lists(c.Entries) })
	}
	return !own && slices.ContainsFunc(from.Columns, unlisted)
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
		if s.marked(column.Attnum, rule.passedOver()) {
			if !s.knewAs(&column, rule.entry) {
				s.notices = append(s.notices, fmt.Sprintf("%s.%s stays withheld, as %s passed it over under another name", s, column.Name, describe(rule.entry)))
			}
			continue
		}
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
	return slices.Contains(s.own.entriesOn(column.Name), entry)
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
					from := byName(new(parent.trace()), "which derives from "+parent.String())
					from.guessed = true
					changed = r.inherit(s, from) || changed
				}
			}
			for _, from := range r.copiedColumns(s, originals) {
				changed = r.inherit(s, from) || changed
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
