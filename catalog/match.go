package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// match finds the tables that a rule names, and explains one that names none.
// matched holds the entries that have matched before, and gains the rule's.
func (r *rule) match(tables []*Table, matched map[string]bool) (matches []*Table, err error) {
	for _, table := range tables {
		if r.namesTable(table) {
			matches = append(matches, table)
		}
	}
	if len(matches) > 0 || matched[r.entry] {
		matched[r.entry] = true
		return matches, nil
	}
	near := map[string]string{}
	for _, table := range tables {
		for _, leaf := range table.Leaves {
			if r.table.Match(leaf.Schema, leaf.Name) {
				return nil, fmt.Errorf("%s names a partition, whose rows carry its root's name; use %s", r.label, spell(table.Schema, table.Name))
			}
		}
		near[spell(table.Schema, table.Name)] = table.Name
	}
	if strings.Contains(r.table.text, ",") {
		return nil, fmt.Errorf("%s matches no table; list each table by itself, as in Selection.Tables, without commas", r.label)
	}
	return nil, fmt.Errorf("%s matches no table; %s", r.label, suggest(r.table.name.plain, near))
}

// requireColumn refuses a rule that names no column of the tables that it matches.
func requireColumn(r *rule, matches []*Table) error {
	near := map[string]string{}
	for _, table := range matches {
		for _, column := range table.Columns {
			if r.namesColumn(&column) {
				return nil
			}
			near[spell(table.Name, column.Name)] = column.Name
		}
	}
	return fmt.Errorf("%s matches no column; %s", r.label, suggest(r.column.plain, near))
}

// disambiguate picks the one table that a plain name means: as Postgres would read it.
func disambiguate(r *rule, matches []*Table) ([]*Table, error) {
	for _, prefer := range []func(*Table) bool{
		func(t *Table) bool { return r.table.matchStrictly(t.Schema, t.Name) },
		func(t *Table) bool { return t.Schema == "public" },
	} {
		if slices.ContainsFunc(matches, prefer) {
			matches = slices.DeleteFunc(matches, func(t *Table) bool { return !prefer(t) })
		}
	}
	if len(matches) > 1 {
		return nil, fmt.Errorf("%s could mean %s or %s; name one in full, or use * for all",
			r.label, spell(matches[0].Schema, matches[0].Name), spell(matches[1].Schema, matches[1].Name))
	}
	return matches, nil
}

// suggest offers the keys of candidates whose values are nearest to name.
func suggest(name string, candidates map[string]string) string {
	if len(candidates) == 0 {
		return "the database has none that fit"
	}
	distances := map[string]int{}
	for spelling, candidate := range candidates {
		distances[spelling] = levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate))
	}
	nearest := slices.Collect(maps.Keys(candidates))
	slices.SortFunc(nearest, func(a, b string) int { return cmp.Or(distances[a]-distances[b], strings.Compare(a, b)) })
	best := distances[nearest[0]]
	nearest = slices.DeleteFunc(nearest[:min(3, len(nearest))], func(s string) bool { return distances[s] > best+1 })
	return "did you mean " + strings.Join(nearest, " or ") + "?"
}
