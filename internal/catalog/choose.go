package catalog

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Choice is a table that the Selection takes, with what it says of that table.
type Choice struct {
	*Table
	// Pattern is the entry of Selection.Tables that took it, or "" for the default.
	Pattern string
	// Rules are the column rules whose table matches. The column may not exist.
	Rules []ColumnRule
	// Filter is the SQL condition on its rows, or "".
	Filter string
	// filterEntries are the entries that make up Filter.
	filterEntries []string
}

// Treatment is what a ColumnRule does to a column.
type Treatment string

// The treatments, weakest first.
const (
	Hash    Treatment = "hash"
	Redact  Treatment = "redact"
	Exclude Treatment = "exclude"
)

// ColumnRule is one --exclude-column, --redact or --hash.
type ColumnRule struct {
	Treatment Treatment
	// Text is the rule as the user wrote it.
	Text   string
	table  Pattern
	column *word
}

// Matches reports whether the rule names this column.
func (r ColumnRule) Matches(column string) bool { return r.column.loose.MatchString(column) }

// Column is the column's name as the rule has it.
func (r ColumnRule) Column() string { return r.column.plain }

// Memory is what a stream recalls of its Selection, so that a table or column
// that was renamed or dropped since is not taken for a misspelling.
type Memory struct {
	// Matched holds the entries of the Selection that have matched something.
	Matched map[string]bool
	// Followed holds, by OID, the entries that applied to each table.
	Followed map[uint32][]string
}

// Choose returns the tables that the selection takes.
func (s Selection) Choose(tables []*Table) ([]*Table, error) {
	choices, err := s.Resolve(tables, Memory{Matched: map[string]bool{}})
	chosen := make([]*Table, len(choices))
	for i, choice := range choices {
		chosen[i] = choice.Table
	}
	return chosen, err
}

// entryOf names an entry of a Selection in a Memory.
func entryOf(flag, text string) string { return "--" + flag + " " + text }

// Excluded returns the attnums of the columns that --exclude-column names.
func (c Choice) Excluded() (attnums []int16) {
	for _, column := range c.Columns {
		if slices.ContainsFunc(c.Rules, func(rule ColumnRule) bool { return rule.Treatment == Exclude && rule.Matches(column.Name) }) {
			attnums = append(attnums, column.Attnum)
		}
	}
	return attnums
}

// Entries lists the entries that apply to the choice, for Memory.Followed.
func (c Choice) Entries() []string {
	entries := append([]string{entryOf("table", c.Pattern)}, c.filterEntries...)
	for _, rule := range c.Rules {
		entries = append(entries, rule.Entry())
	}
	return entries
}

// Entry names the rule in a Memory.
func (r ColumnRule) Entry() string {
	if r.Treatment == Exclude {
		return entryOf("exclude-column", r.Text)
	}
	return entryOf(string(r.Treatment), r.Text)
}

// Resolve applies the selection to tables, and adds to memory.Matched.
func (s Selection) Resolve(tables []*Table, memory Memory) ([]Choice, error) {
	r := resolver{tables, memory}
	taken := map[*Table]*Choice{}
	for _, table := range tables {
		if len(s.Tables) == 0 && table.ordinary() {
			taken[table] = &Choice{Table: table}
		}
	}
	for _, text := range s.Tables {
		if err := r.take(text, taken); err != nil {
			return nil, err
		}
	}
	for _, text := range s.ExcludeTables {
		matches, err := r.matchText(entryOf("exclude-table", text), text)
		if err != nil {
			return nil, err
		}
		for _, table := range matches {
			delete(taken, table)
		}
	}
	for _, set := range []struct {
		treatment Treatment
		texts     []string
	}{{Hash, s.Hash}, {Redact, s.Redact}, {Exclude, s.ExcludeColumns}} {
		for _, text := range set.texts {
			if err := r.addRule(ColumnRule{Treatment: set.treatment, Text: text}, taken); err != nil {
				return nil, err
			}
		}
	}
	for _, text := range s.Filters {
		if err := r.addFilter(text, taken); err != nil {
			return nil, err
		}
	}
	var choices []Choice
	for _, table := range tables {
		if choice := taken[table]; choice != nil {
			choices = append(choices, *choice)
		}
	}
	return choices, nil
}

// Expect returns an error unless a pattern matches one of choices, or has matched before.
func (m Memory) Expect(entry, pattern string, choices []Choice) error {
	r := resolver{Memory: m}
	for _, choice := range choices {
		r.tables = append(r.tables, choice.Table)
	}
	_, err := r.matchText(entry, pattern)
	return err
}

// ordinary tables are taken by default and by wildcards; others must be named.
func (t *Table) ordinary() bool { return t.Extension == "" && (t.Kind == "r" || t.Kind == "p") }

type resolver struct {
	tables []*Table
	Memory
}

func (r resolver) take(text string, taken map[*Table]*Choice) error {
	entry := entryOf("table", text)
	pattern, err := ParsePattern(text)
	if err != nil {
		return fmt.Errorf("--table: %w", err)
	}
	matches, err := r.match(entry, pattern)
	if err != nil {
		return err
	}
	if !pattern.wild() {
		if matches, err = narrow(entry, pattern, matches); err != nil {
			return err
		}
	}
	// A renamed table is followed, unless another has taken over its name.
	if len(matches) == 0 || pattern.wild() {
		matches = append(matches, r.followed(entry)...)
	}
	for _, table := range matches {
		if taken[table] == nil && (table.ordinary() || !pattern.wild()) {
			taken[table] = &Choice{Table: table, Pattern: text}
		}
	}
	return nil
}

// narrow picks the one table that a plain name means: as Postgres would read it.
func narrow(entry string, pattern Pattern, matches []*Table) ([]*Table, error) {
	for _, prefer := range []func(*Table) bool{
		func(t *Table) bool { return pattern.matchStrictly(t.Schema, t.Name) },
		func(t *Table) bool { return t.Schema == "public" },
	} {
		if slices.ContainsFunc(matches, prefer) {
			matches = slices.DeleteFunc(matches, func(t *Table) bool { return !prefer(t) })
		}
	}
	if len(matches) > 1 {
		return nil, fmt.Errorf("%s could mean %s or %s; name one in full, or use * for all",
			entry, spell(matches[0].Schema, matches[0].Name), spell(matches[1].Schema, matches[1].Name))
	}
	return matches, nil
}

func (r resolver) followed(entry string) (tables []*Table) {
	for _, table := range r.tables {
		if slices.Contains(r.Followed[table.OID], entry) {
			tables = append(tables, table)
		}
	}
	return tables
}

func (r resolver) matchText(entry, text string) ([]*Table, error) {
	pattern, err := ParsePattern(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", entry, err)
	}
	return r.match(entry, pattern)
}

func (r resolver) match(entry string, pattern Pattern) (matches []*Table, err error) {
	for _, table := range r.tables {
		if pattern.Match(table.Schema, table.Name) {
			matches = append(matches, table)
		}
	}
	if len(matches) > 0 || r.Matched[entry] {
		r.Matched[entry] = true
		return matches, nil
	}
	near := map[string]string{}
	for _, table := range r.tables {
		for _, leaf := range table.Leaves {
			if pattern.Match(leaf.Schema, leaf.Name) {
				return nil, fmt.Errorf("%s names a partition, whose rows carry its root's name; use %s", entry, spell(table.Schema, table.Name))
			}
		}
		near[spell(table.Schema, table.Name)] = table.Name
	}
	if strings.Contains(pattern.text, ",") {
		return nil, fmt.Errorf("%s matches no table; repeat the flag for each table, without commas", entry)
	}
	return nil, fmt.Errorf("%s matches no table; %s", entry, suggest(pattern.name.plain, near))
}

func (r resolver) addRule(rule ColumnRule, taken map[*Table]*Choice) error {
	entry := rule.Entry()
	words, err := parseWords(rule.Text)
	if err == nil && len(words) < 2 {
		err = fmt.Errorf("write TABLE.COLUMN, or *.%s for every table", rule.Text)
	}
	if err == nil {
		rule.column = words[len(words)-1]
		rule.table, err = patternOf(rule.Text, words[:len(words)-1])
	}
	if err != nil {
		return fmt.Errorf("%s: %w", entry, err)
	}
	found := r.Matched[entry]
	matches, err := r.match(entry, rule.table)
	if err != nil {
		return err
	}
	near := map[string]string{}
	for _, table := range append(matches, r.followed(entry)...) {
		for _, column := range table.Columns {
			found = found || rule.Matches(column.Name)
			near[spell(table.Name, column.Name)] = column.Name
		}
		if choice := taken[table]; choice != nil && !slices.Contains(choice.Entries(), entry) {
			choice.Rules = append(choice.Rules, rule)
		}
	}
	if r.Matched[entry] = found; !found {
		return fmt.Errorf("%s matches no column; %s", entry, suggest(rule.column.plain, near))
	}
	return nil
}

var filterSyntax = regexp.MustCompile(`(?s)^((?:"[^"]*"|[^":])+):\s*(\S.*)$`)

func (r resolver) addFilter(text string, taken map[*Table]*Choice) error {
	entry := entryOf("filter", text)
	parts := filterSyntax.FindStringSubmatch(text)
	if parts == nil {
		return fmt.Errorf("%s: write TABLE:CONDITION, such as \"orders:total > 100\"", entry)
	}
	matches, err := r.matchText(entry, parts[1])
	for _, table := range append(matches, r.followed(entry)...) {
		if choice := taken[table]; choice != nil && !slices.Contains(choice.filterEntries, entry) {
			if choice.Filter != "" {
				choice.Filter += " and "
			}
			// The newline ends any comment in the condition.
			choice.Filter += "(" + parts[2] + "\n)"
			choice.filterEntries = append(choice.filterEntries, entry)
		}
	}
	return err
}

// suggest offers the keys of candidates whose values are nearest to name.
func suggest(name string, candidates map[string]string) string {
	if len(candidates) == 0 {
		return "the database has none that fit"
	}
	distances := map[string]int{}
	var nearest []string
	for spelling, candidate := range candidates {
		distances[spelling] = levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate))
		nearest = append(nearest, spelling)
	}
	slices.SortFunc(nearest, func(a, b string) int { return cmp.Or(distances[a]-distances[b], strings.Compare(a, b)) })
	best := distances[nearest[0]]
	nearest = slices.DeleteFunc(nearest[:min(3, len(nearest))], func(s string) bool { return distances[s] > best+1 })
	return "did you mean " + strings.Join(nearest, " or ") + "?"
}
