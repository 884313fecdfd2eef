package catalog

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
)

// Choice is a table that the Selection takes, with what it says of that table.
type Choice struct {
	*Table
	// Treatments has, by attnum, the columns that are not sent as they are.
	Treatments map[int16]Treatment
	// HiddenNames are names under which a new column would be excluded or redacted.
	HiddenNames []string
	// Allowlisted says that a new column would be withheld, unless --column names it.
	Allowlisted bool
	// Filter is the SQL condition on its rows, or "".
	Filter string
}

// Hidden returns the attnums of the columns whose values no event depends on.
func (c Choice) Hidden() (attnums []int16) {
	for _, column := range c.Columns {
		if c.Treatments[column.Attnum].hides() {
			attnums = append(attnums, column.Attnum)
		}
	}
	return attnums
}

// Resolution is a Selection applied to a database's tables.
type Resolution struct {
	Choices []Choice
	// Memory is for the next Resolve.
	Memory Memory
	// Notices say what has newly come under an entry that does not name it.
	Notices []string

	subjects []*subject
}

// Choose returns the tables that the selection takes.
func (s Selection) Choose(tables []*Table) ([]*Table, error) {
	resolution, err := s.Resolve("", tables, Memory{})
	if err != nil {
		return nil, err
	}
	chosen := make([]*Table, len(resolution.Choices))
	for i, choice := range resolution.Choices {
		chosen[i] = choice.Table
	}
	return chosen, nil
}

// Resolve applies the selection to the tables of the database source.
func (s Selection) Resolve(source string, tables []*Table, memory Memory) (*Resolution, error) {
	r := newResolver(source, tables, memory)
	for _, subject := range r.subjects {
		subject.taken = len(s.Tables) == 0 && subject.ordinary()
	}
	for _, step := range []struct {
		texts []string
		apply func(text string) error
	}{{s.Tables, r.take}, {s.ExcludeTables, r.exclude}, {s.Filters, r.filter}} {
		for _, text := range step.texts {
			if err := step.apply(text); err != nil {
				return nil, err
			}
		}
	}
	if err := r.applyColumnRules(s); err != nil {
		return nil, err
	}
	return r.conclude(s, source)
}

// ordinary tables are taken by default and by wildcards; others must be named.
func (t *Table) ordinary() bool { return t.Extension == "" && (t.Kind == "r" || t.Kind == "p") }

type resolver struct {
	matcher
	// past is the memory that it was given.
	past Memory
	// acquainted says that past is of this database.
	acquainted bool
	subjects   []*subject
	byOID      map[uint32]*subject
	// narrowed are the traces of past that had a filter, or were excluded by name.
	narrowed []*Trace
	rules    []columnRule
}

func newResolver(source string, tables []*Table, past Memory) *resolver {
	r := &resolver{matcher: matcher{tables: tables, matched: map[string]bool{}}, past: past, byOID: map[uint32]*subject{}}
	maps.Copy(r.matched, past.Matched)
	r.acquainted = past.Matched != nil && past.Source == source
	traces := indexTraces(past, r.acquainted)
	for i, trace := range past.Traces {
		if slices.ContainsFunc(trace.Entries, narrowsRows) {
			r.narrowed = append(r.narrowed, &past.Traces[i])
		}
	}
	for _, table := range tables {
		subject := traces.subjectFor(table)
		r.subjects = append(r.subjects, subject)
		r.byOID[table.OID] = subject
	}
	return r
}

func (r *resolver) take(text string) error {
	entry := entryOf("table", text)
	pattern, matches, err := r.matchText(entry, text)
	if err == nil && !pattern.wild() {
		matches, err = narrow(entry, pattern, matches)
	}
	if err != nil {
		return err
	}
	// A renamed table is followed, unless another has taken over its name.
	follow := len(matches) == 0 || pattern.wild()
	for _, subject := range r.subjects {
		if follow && subject.had(entry) {
			matches = append(matches, subject.Table)
		}
	}
	for _, table := range matches {
		if subject := r.byOID[table.OID]; table.ordinary() || !pattern.wild() {
			subject.taken = true
			subject.named = subject.named || !follow
			subject.bear(entry)
		}
	}
	return nil
}

func (r *resolver) exclude(text string) error {
	entry := entryOf("exclude-table", text)
	pattern, _, err := r.matchText(entry, text)
	if err != nil {
		return err
	}
	for _, subject := range r.subjects {
		if !pattern.Match(subject.Schema, subject.Name) {
			// A table that leaves tmp_*, or takes a captured table's name, is meant to be sent.
			renamedAway := pattern.wild() && subject.own != nil && pattern.Match(subject.own.Schema, subject.own.Name)
			replaces := subject.namesake != nil && subject.namesake.Taken
			if renamedAway || replaces || subject.named || !subject.follow(entry, r.rowOrigins(subject, entry)) {
				continue
			}
		}
		subject.taken = false
		subject.bear(entry)
	}
	return nil
}

// rowOrigins returns the tables from which a filter or an exclusion may follow to a subject.
func (r *resolver) rowOrigins(s *subject, entry string) []origin {
	if !narrowsRows(entry) {
		return s.sameRows()
	}
	return append(s.sameRows(), r.copiedRows(s)...)
}

var filterSyntax = regexp.MustCompile(`(?s)^((?:"[^"]*"|[^":])+):\s*(\S.*)$`)

func (r *resolver) filter(text string) error {
	entry := entryOf("filter", text)
	parts := filterSyntax.FindStringSubmatch(text)
	if parts == nil {
		return fmt.Errorf("%s: write TABLE:CONDITION, such as \"orders:total > 100\"", describe(entry))
	}
	pattern, _, err := r.matchText(entry, parts[1])
	if err != nil {
		return err
	}
	for _, subject := range r.subjects {
		if !slices.Contains(subject.entries, entry) && (pattern.Match(subject.Schema, subject.Name) || subject.follow(entry, r.rowOrigins(subject, entry))) {
			subject.bear(entry)
			subject.filters = append(subject.filters, rowFilter{entry: entry, condition: parts[2]})
		}
	}
	return nil
}

func (r *resolver) conclude(s Selection, source string) (*Resolution, error) {
	resolution := &Resolution{subjects: r.subjects, Memory: Memory{Selection: s, Matched: r.matched, Source: source}}
	resolution.Memory.Partitions = PartitionsOf(r.tables)
	resolution.Memory.Dropped = r.past.droppedFrom(r.tables)
	for _, subject := range r.subjects {
		if subject.taken {
			choice, err := r.choice(subject)
			if err != nil {
				return nil, err
			}
			resolution.Choices = append(resolution.Choices, choice)
		}
		resolution.Notices = append(resolution.Notices, subject.notices...)
		resolution.Memory.Traces = append(resolution.Memory.Traces, subject.trace())
	}
	return resolution, nil
}

func (r *resolver) choice(s *subject) (Choice, error) {
	choice := Choice{Table: s.Table, Treatments: map[int16]Treatment{}, HiddenNames: s.hiddenNames(), Filter: s.filter()}
	choice.Allowlisted = slices.ContainsFunc(s.rules, columnRule.allows)
	for _, column := range s.Columns {
		treatment, entry := s.treatment(column.Attnum)
		if treatment == "" {
			continue
		}
		choice.Treatments[column.Attnum] = treatment
		if !treatment.hides() || !slices.Contains(choice.Key, column.Attnum) {
			continue
		}
		if !r.past.Matched[entry] && !s.followed[entry] {
			return choice, fmt.Errorf("%s would withhold column %s, which is part of the key of %s; send it, or mask it with Selection.Hash", describe(entry), column.Name, s.Table)
		}
		// The rule is older than this key, and must hold without stopping the stream.
		keyless := *s.Table
		keyless.Key, keyless.KeyDeferrable = nil, false
		choice.Table = &keyless
		s.unkeyed = true
		if s.own == nil || !s.own.Unkeyed {
			s.notices = append(s.notices, fmt.Sprintf("%s is sent as a table without a key, since %s withholds its key column %s", s.Table, describe(entry), column.Name))
		}
	}
	return choice, nil
}
