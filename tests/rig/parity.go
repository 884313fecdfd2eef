package rig

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
)

// Lines gives all that the modes must agree on, a line for each event but
// schema events: operation, schema.table, key, before and after.
func (events Events) Lines() (lines []string) {
	for _, e := range events {
		if e.Op != event.Schema {
			lines = append(lines, strings.Join([]string{e.Op.String(), e.Schema + "." + e.Table, JSON(e.Key), JSON(e.Before), JSON(e.After)}, " "))
		}
	}
	return lines
}

// Methods says how each table is being captured, by its name in the status.
func (r *Rig) Methods() map[string]string {
	r.T.Helper()
	methods := map[string]string{}
	for _, table := range r.Status().Tables {
		methods[table.Name] = table.Method
	}
	return methods
}

// Parse reads events from what a command printed.
func Parse(t testing.TB, text string) (events Events) {
	t.Helper()
	for line := range strings.Lines(text) {
		var e event.Event
		require.NoError(t, json.Unmarshal([]byte(line), &e), line)
		events = append(events, e)
	}
	return events
}
