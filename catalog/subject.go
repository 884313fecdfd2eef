package catalog

import (
	"fmt"
	"slices"
	"strings"
)

// subject is a table while a Selection is applied to it.
type subject struct {
	*Table
	lineage
	// named says that a --table takes it by its present name.
	taken, named bool
	// unkeyed is as in Trace.
	unkeyed bool
	// entries are those that apply to the table, and ruled those on each column, by attnum.
	entries []string
	ruled   map[int16][]string
	// followed holds the entries that came to it from another table or name.
	followed map[string]bool
	// rules are the column rules among entries, weakest first.
	rules   []columnRule
	filters []rowFilter
	notices []string
}

type rowFilter struct{ entry, condition string }

func (s *subject) bear(entry string) {
	if !slices.Contains(s.entries, entry) {
		s.entries = append(s.entries, entry)
	}
}

// mark puts an entry on a column, and reports whether it was not there yet.
func (s *subject) mark(attnum int16, entry string) bool {
	if s.marked(attnum, entry) {
		return false
	}
	s.ruled[attnum] = append(s.ruled[attnum], entry)
	return true
}

func (s *subject) marked(attnum int16, entry string) bool {
	return slices.Contains(s.ruled[attnum], entry)
}

// follow reports whether an entry on a whole table follows that table's rows to
// this one, and notes it if that is news.
func (s *subject) follow(entry string, origins []origin) bool {
	for _, from := range origins {
		if slices.Contains(from.Entries, entry) {
			if from.String() != s.String() {
				s.notify(entry, s.String(), from.why)
			}
			return true
		}
	}
	return false
}

func (s *subject) notify(entry, to, why string) {
	if s.taken {
		s.notices = append(s.notices, fmt.Sprintf("%s also applies to %s, %s", describe(entry), to, why))
	}
}

// filter returns the condition on its rows, or "".
func (s *subject) filter() string {
	conditions := make([]string, len(s.filters))
	for i, filter := range s.filters {
		conditions[i] = "(" + filter.condition + "\n)" // the newline ends any comment in it
	}
	return strings.Join(conditions, " and ")
}

// treatment returns the strongest that applies to a column, and the entry that asks for it.
func (s *subject) treatment(attnum int16) (treatment Treatment, entry string) {
	for _, rule := range s.rules {
		if !rule.allows() && s.marked(attnum, rule.entry) {
			treatment, entry = rule.treatment, rule.entry
		}
	}
	if allowlist := s.unlistedBy(attnum); allowlist != "" && treatment != Exclude {
		return Exclude, allowlist
	}
	return treatment, entry
}

// unlistedBy returns an entry of an allowlist that leaves a column out, or "". A
// table can come under the lists of several, and must then satisfy each. A --column
// with a * for its table adds to them all.
func (s *subject) unlistedBy(attnum int16) string {
	for _, rule := range s.rules {
		listsToo := func(other columnRule) bool {
			oneList := rule.table.wild() || other.table.wild() || strings.EqualFold(other.table.name.plain, rule.table.name.plain)
			return other.allows() && oneList && other.lists(s.ruled[attnum])
		}
		if rule.allows() && !slices.ContainsFunc(s.rules, listsToo) {
			return rule.entry
		}
	}
	return ""
}

func (s *subject) has(name string) bool {
	return slices.ContainsFunc(s.Columns, func(c Column) bool { return c.Name == name })
}

func (s *subject) hasMostOf(trace *Trace) bool {
	shared := 0
	for _, column := range trace.Columns {
		if s.has(column.Name) {
			shared++
		}
	}
	return 2*shared > len(trace.Columns)
}

func (s *subject) hiddenNames() (names []string) {
	add := func(rule columnRule) {
		if rule.treatment.hides() && !slices.Contains(names, rule.column.plain) {
			names = append(names, rule.column.plain)
		}
	}
	for _, column := range s.Columns {
		for _, rule := range s.rules {
			if s.marked(column.Attnum, rule.entry) {
				add(rule)
			}
		}
	}
	// Hiding a name costs a table's writers, so *.password does so only where there is one.
	for _, rule := range s.rules {
		if !rule.table.wild() {
			add(rule)
		}
	}
	return names
}

func (s *subject) trace() Trace {
	trace := TraceOf(s.Table, s.taken, s.entries, s.ruled)
	trace.Unkeyed = s.unkeyed
	return trace
}
