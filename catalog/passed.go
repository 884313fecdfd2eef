package catalog

import "slices"

// PassedOver returns the materialized views and foreign tables that the default
// or a wildcard would have taken, were they ordinary tables.
func (s Selection) PassedOver(tables []*Table, choices []Choice) (passed []*Table) {
	for _, table := range tables {
		if table.ordinary() || table.Extension != "" {
			continue
		}
		matches := func(text string) bool {
			pattern, err := ParsePattern(text)
			return err == nil && pattern.Match(table.Schema, table.Name)
		}
		chosen := slices.ContainsFunc(choices, func(c Choice) bool { return c.OID == table.OID })
		if !chosen && (len(s.Tables) == 0 || slices.ContainsFunc(s.Tables, matches)) && !slices.ContainsFunc(s.ExcludeTables, matches) {
			passed = append(passed, table)
		}
	}
	return passed
}
