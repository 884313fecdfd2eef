package tables

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/event"
)

// A row filter, or a backfill's condition, is run under the pinned settings. These checks refuse one
// that would choose other rows there than in the user's own session.

// CheckMoney refuses a condition on money that would be taken for another amount.
func CheckMoney(table *catalog.Table, condition string) error {
	if column := usedColumn(table, condition, func(t *event.Type) bool { return t.Decimals != nil }); column != "" {
		return fmt.Errorf("a condition cannot use column %s of %s: it is run under lc_monetary = C, where money has two decimals "+
			"and the source's has not; choose the rows by another column", column, table)
	}
	return nil
}

var (
	timeWithoutZone = regexp.MustCompile(`^'\d{4}-\d\d-\d\d([ t][\d:.]+)?'$`)
	namesOfUTC      = regexp.MustCompile(`^(Etc/)?(UTC|UCT|GMT|Universal|Zulu)$`)
)

// CheckTimes refuses a condition that leaves a time's zone to a source that is in another than UTC.
func CheckTimes(table *catalog.Table, condition, zone string) error {
	words := wordsOf(condition)
	literal := slices.IndexFunc(words, timeWithoutZone.MatchString)
	column := usedColumn(table, condition, func(t *event.Type) bool { return builtin(t, "timestamptz") == 0 })
	if literal < 0 || column == "" || namesOfUTC.MatchString(zone) || slices.Contains(words, "zone") {
		return nil
	}
	return fmt.Errorf("a condition on column %s of %s is run in UTC, not in the source's %s; give %s its zone, as in '2027-01-02 00:00 %[3]s', or use AT TIME ZONE",
		column, table, zone, words[literal])
}

// usedColumn returns a column that the condition names, of a type with such a part, or "".
func usedColumn(table *catalog.Table, condition string, test func(*event.Type) bool) (name string) {
	words := wordsOf(condition)
	for _, column := range table.Columns {
		for t := range column.Type.Within() {
			if test(t) && slices.Contains(words, column.Name) {
				name = column.Name
			}
		}
	}
	return name
}
