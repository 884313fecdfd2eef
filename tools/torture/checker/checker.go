package checker

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Tables holds each table's rows, in any order.
type Tables map[string][]Row

// shown is how many findings of one kind are spelled out.
const shown = 5

func summarize(findings []error) error {
	if len(findings) > shown {
		findings = append(findings[:shown], fmt.Errorf("and %d more", len(findings)-shown))
	}
	return errors.Join(findings...)
}

// Check compares a sink's events, each given once, with a history and with the source's final rows.
func Check(events [][]byte, history *History, source Tables) error {
	r := replay{tables: map[string]map[int64][]Row{}, observed: map[Key][]observation{}}
	for _, line := range events {
		if err := r.apply(line); err != nil {
			return err
		}
	}
	keys := map[Key]bool{}
	for key := range history.States {
		keys[key] = true
	}
	for key := range r.observed {
		keys[key] = true
	}
	var findings []error
	for key := range keys {
		if err := history.match(key, r.observed[key]); err != nil {
			findings = append(findings, err)
		}
	}
	replayed := Tables{}
	for table, rows := range r.tables {
		replayed[table] = slices.Concat(slices.Collect(maps.Values(rows))...)
	}
	return errors.Join(summarize(findings), Compare(replayed, source))
}

// Compare names the rows in which a copy differs from the source's tables.
func Compare(copied, source Tables) error {
	var findings []error
	for _, table := range slices.Sorted(maps.Keys(source)) {
		surplus := map[string]int{}
		for _, row := range copied[table] {
			surplus[row.String()]++
		}
		for _, row := range source[table] {
			surplus[row.String()]--
		}
		for _, row := range slices.Sorted(maps.Keys(surplus)) {
			if surplus[row] > 0 {
				findings = append(findings, fmt.Errorf("%s has a row that the source lacks: %s", table, row))
			} else if surplus[row] < 0 {
				findings = append(findings, fmt.Errorf("%s lacks a row of the source: %s", table, row))
			}
		}
	}
	return summarize(findings)
}

// DropRedeliveries returns the events of an at-least-once sink, each once. A
// redelivery must be the same event.
func DropRedeliveries(events [][]byte) (once [][]byte, _ error) {
	first := map[string][]byte{}
	for _, line := range events {
		var e struct{ ID string }
		if err := json.Unmarshal(line, &e); err != nil {
			return nil, err
		}
		if earlier, again := first[e.ID]; !again {
			first[e.ID] = line
			once = append(once, line)
		} else if !bytes.Equal(earlier, line) {
			return nil, fmt.Errorf("two different events have the id %s", e.ID)
		}
	}
	return once, nil
}
