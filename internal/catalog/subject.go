package catalog

import (
	"cmp"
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
func (s *subject) follow(entry string) bool {
	for _, from := range s.sameRows() {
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
		s.notices = append(s.notices, fmt.Sprintf("%s also applies to %s, %s", entry, to, why))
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
	var allowlist string
	var allowed bool
	for _, rule := range s.rules {
		switch marked := s.marked(attnum, rule.entry); {
		case rule.allows():
			allowlist = cmp.Or(allowlist, rule.entry)
			allowed = allowed || marked && !s.marked(attnum, rule.passedOver())
		case marked:
			treatment, entry = rule.treatment, rule.entry
		}
	}
	if allowlist != "" && !allowed && treatment != Exclude {
		return Exclude, allowlist
	}
	return treatment, entry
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

func (s *subject) trace() Trace { return TraceOf(s.Table, s.taken, s.entries, s.ruled) }
