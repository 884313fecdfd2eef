package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// matcher finds the tables that a pattern names, and explains one that names none.
type matcher struct {
	tables []*Table
	// matched holds the entries that have matched before, and gains those that do now.
	matched map[string]bool
}

func (m matcher) matchText(entry, text string) (Pattern, []*Table, error) {
	pattern, err := ParsePattern(text)
	if err != nil {
		return pattern, nil, fmt.Errorf("%s: %w", describe(entry), err)
	}
	matches, err := m.match(entry, pattern)
	return pattern, matches, err
}

func (m matcher) match(entry string, pattern Pattern) (matches []*Table, err error) {
	for _, table := range m.tables {
		if pattern.Match(table.Schema, table.Name) {
			matches = append(matches, table)
		}
	}
	if len(matches) > 0 || m.matched[entry] {
		m.matched[entry] = true
		return matches, nil
	}
	near := map[string]string{}
	for _, table := range m.tables {
		for _, leaf := range table.Leaves {
			if pattern.Match(leaf.Schema, leaf.Name) {
				return nil, fmt.Errorf("%s names a partition, whose rows carry its root's name; use %s", describe(entry), spell(table.Schema, table.Name))
			}
		}
		near[spell(table.Schema, table.Name)] = table.Name
	}
	if strings.Contains(pattern.text, ",") {
		return nil, fmt.Errorf("%s matches no table; list each table by itself, as in Selection.Tables, without commas", describe(entry))
	}
	return nil, fmt.Errorf("%s matches no table; %s", describe(entry), suggest(pattern.name.plain, near))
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
			describe(entry), spell(matches[0].Schema, matches[0].Name), spell(matches[1].Schema, matches[1].Name))
	}
	return matches, nil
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
