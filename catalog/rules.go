package catalog

import (
	"fmt"
	"slices"
)

// Treatment is what becomes of a column's values. The zero value sends them as they are.
type Treatment string

// The treatments.
const (
	Hash    Treatment = "hash"
	Redact  Treatment = "redact"
	Exclude Treatment = "exclude"
)

func (t Treatment) strength() int { return slices.Index([]Treatment{"", Hash, Redact, Exclude}, t) }

// hides reports whether the values need not even be read.
func (t Treatment) hides() bool { return t == Redact || t == Exclude }

// columnRule is one --column, --hash, --redact or --exclude-column.
type columnRule struct {
	entry, text string
	// treatment is the zero value for --column.
	treatment Treatment
	table     Pattern
	column    *word
}

func (r columnRule) allows() bool { return r.treatment == "" }

// passedOver marks the columns that were there when a --column came, and that it
// did not name. They stay withheld even if they take the name later.
func (r columnRule) passedOver() string { return "not " + r.entry }

// lists reports whether a --column sends the column that has these entries.
func (r columnRule) lists(entries []string) bool {
	return slices.Contains(entries, r.entry) && !slices.Contains(entries, r.passedOver())
}

func (r columnRule) namesTable(t *Table) bool { return r.table.Match(t.Schema, t.Name) }

func (r columnRule) namesColumn(c *Column) bool { return r.column.loose.MatchString(c.Name) }

// columnRules returns the selection's rules, weakest first.
func (s Selection) columnRules() (rules []columnRule, err error) {
	for _, kind := range []struct {
		flag      string
		treatment Treatment
		texts     []string
	}{{"column", "", s.Columns}, {"hash", Hash, s.Hash}, {"redact", Redact, s.Redact}, {"exclude-column", Exclude, s.ExcludeColumns}} {
		for _, text := range kind.texts {
			rule := columnRule{entry: entryOf(kind.flag, text), text: text, treatment: kind.treatment}
			if rule.table, rule.column, err = parseColumn(text); err != nil {
				return nil, fmt.Errorf("%s: %w", describe(rule.entry), err)
			}
			rules = append(rules, rule)
		}
	}
	return rules, nil
}

func parseColumn(text string) (table Pattern, column *word, err error) {
	words, err := parseWords(text)
	if err != nil {
		return table, nil, err
	}
	if len(words) < 2 {
		return table, nil, fmt.Errorf("write TABLE.COLUMN, or *.%s for every table", text)
	}
	table, err = patternOf(text, words[:len(words)-1])
	return table, words[len(words)-1], err
}

// applyColumnRules puts each rule on the columns that it names, and on all to
// which their data can be seen to have gone.
func (r *resolver) applyColumnRules(s Selection) (err error) {
	if r.rules, err = s.columnRules(); err != nil || len(r.rules) == 0 {
		return err
	}
	for _, rule := range r.rules {
		if err := r.requireColumn(rule); err != nil {
			return err
		}
	}
	for _, subject := range r.subjects {
		for _, from := range subject.origins() {
			r.inherit(subject, from)
		}
		for _, rule := range r.rules {
			if rule.namesTable(subject.Table) {
				subject.adopt(rule)
			}
		}
	}
	r.spread()
	for _, subject := range r.subjects {
		subject.rules = slices.DeleteFunc(slices.Clone(r.rules), func(rule columnRule) bool { return !slices.Contains(subject.entries, rule.entry) })
	}
	return nil
}

// requireColumn refuses a rule that has never named a column.
func (r *resolver) requireColumn(rule columnRule) error {
	if r.past.Matched[rule.entry] {
		return nil
	}
	tables, err := r.match(rule.entry, rule.table)
	if err != nil {
		return err
	}
	near := map[string]string{}
	for _, table := range tables {
		for _, column := range table.Columns {
			if rule.namesColumn(&column) {
				return nil
			}
			near[spell(table.Name, column.Name)] = column.Name
		}
	}
	return fmt.Errorf("%s matches no column; %s", describe(rule.entry), suggest(rule.column.plain, near))
}

// adopt applies a rule that names the table.
func (s *subject) adopt(rule columnRule) {
	first := !slices.Contains(s.entries, rule.entry)
	s.bear(rule.entry)
	for _, column := range s.Columns {
		if rule.namesColumn(&column) {
			s.mark(column.Attnum, rule.entry)
		} else if first && rule.allows() {
			s.mark(column.Attnum, rule.passedOver())
		}
	}
}
