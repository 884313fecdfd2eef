package catalog

import (
	"fmt"
	"slices"
	"strings"
)

// WiderError says that a Selection would send what an earlier one withheld.
type WiderError struct {
	// Causes each name an entry that is missing, or another change.
	Causes []string
}

func (e *WiderError) Error() string {
	return "this start would send what the last one withheld: " + strings.Join(e.Causes, "; ") +
		"; give the same settings as before, or if that is intended, start once with Options.AcceptWider"
}

// CheckNarrow returns a *WiderError unless next, a resolution of these tables,
// withholds all that the memory's own Selection does. A rule may be
// spelled another way or made stronger, and may go once its column has.
func (m Memory) CheckNarrow(tables []*Table, next *Resolution) error {
	was, now := m.Selection, next.Memory.Selection
	var causes []string
	add := func(cause string) {
		if !slices.Contains(causes, cause) {
			causes = append(causes, cause)
		}
	}
	if len(was.Tables) > 0 && len(now.Tables) == 0 {
		add("Selection.Tables " + strings.Join(was.Tables, " Selection.Tables ") + " is missing")
	}
	if len(was.Hash) > 0 && len(now.Hash) > 0 && m.MaskKey != "" && m.MaskKey != next.Memory.MaskKey {
		add("the mask key (Options.MaskKey) has changed")
	}
	lost, err := m.lostEntries(tables, next)
	if err != nil {
		return err
	}
	for _, entry := range slices.Concat(lost, was.lostWildcards(now)) {
		add(describe(entry) + " is missing or changed")
	}
	if len(causes) > 0 {
		return &WiderError{causes}
	}
	return nil
}

// lostEntries returns the memory's entries that withhold something which next sends.
func (m Memory) lostEntries(tables []*Table, next *Resolution) (entries []string, err error) {
	was := m.Selection
	was.Tables = nil // adding one is deliberate, but the other entries must still hold for it
	before, err := was.Resolve(next.Memory.Source, tables, m)
	if err != nil {
		return nil, fmt.Errorf("applying the last start's settings: %w", err)
	}
	for i, now := range next.subjects {
		if now.taken {
			entries = append(entries, before.subjects[i].lostIn(now)...)
		}
	}
	given := next.Memory.Selection.withholding()
	// An exclusion that is still given yields only to a --table that names the table.
	entries = slices.DeleteFunc(entries, func(entry string) bool {
		return strings.HasPrefix(entry, entryOf("exclude-table", "")) && slices.Contains(given, entry)
	})
	// A table that is not there may be back in a moment, as in a restore.
	for _, entry := range was.withholding() {
		bears := func(s *subject) bool { return slices.Contains(s.entries, entry) }
		if !slices.Contains(given, entry) && !slices.ContainsFunc(before.subjects, bears) {
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

// lostIn returns the subject's entries that withhold something which now does not.
func (s *subject) lostIn(now *subject) (entries []string) {
	for _, entry := range s.entries {
		if strings.HasPrefix(entry, entryOf("exclude-table", "")) {
			entries = append(entries, entry)
		}
	}
	for _, filter := range s.filters {
		if !slices.ContainsFunc(now.filters, func(f rowFilter) bool { return strings.TrimSpace(f.condition) == strings.TrimSpace(filter.condition) }) {
			entries = append(entries, filter.entry)
		}
	}
	// An allowlist withholds columns that are yet to come, too. Adding to it is deliberate.
	allowlist := slices.IndexFunc(s.rules, columnRule.allows)
	if allowlist >= 0 && !slices.ContainsFunc(now.rules, columnRule.allows) {
		entries = append(entries, s.rules[allowlist].entry)
	}
	for _, column := range s.Columns {
		left, _ := now.treatment(column.Attnum)
		for _, rule := range s.rules {
			if s.marked(column.Attnum, rule.entry) && rule.treatment.strength() > left.strength() {
				entries = append(entries, rule.entry)
			}
		}
	}
	return entries
}

// lostWildcards returns the entries with a * that next lacks. They withhold what
// is yet to be made, which no look at today's tables can show.
func (s Selection) lostWildcards(next Selection) (entries []string) {
	for _, text := range s.ExcludeTables {
		if pattern, _ := ParsePattern(text); pattern.wild() && !slices.Contains(next.ExcludeTables, text) {
			entries = append(entries, entryOf("exclude-table", text))
		}
	}
	// Both selections have been resolved, so they parse.
	rules, _ := s.columnRules()
	nextRules, _ := next.columnRules()
	for _, rule := range rules {
		covers := func(other columnRule) bool {
			return other.text == rule.text && other.treatment.strength() >= rule.treatment.strength()
		}
		if !rule.allows() && (rule.table.wild() || rule.column.wild) && !slices.ContainsFunc(nextRules, covers) {
			entries = append(entries, rule.entry)
		}
	}
	return entries
}
