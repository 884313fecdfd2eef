package rig

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
)

// history is a strict consumer: it keeps tables from events, and refuses any
// that breaks the order which pgwake promises.
type history struct {
	offset int64
	stream string
	seq    uint64
	// tables holds rows by key. Without a key, twins share an entry.
	tables map[string]map[string][]event.Values
	// displaced holds tables whose name a rename has taken, until they are renamed in turn.
	displaced map[string]map[string][]event.Values
}

func (h *history) apply(e event.Event) error {
	stream := e.ID[:strings.LastIndexByte(e.ID, '-')]
	if stream == h.stream && e.Seq <= h.seq {
		return errors.New("seq did not rise")
	}
	if h.stream, h.seq = stream, e.Seq; h.tables == nil {
		h.tables, h.displaced = map[string]map[string][]event.Values{}, map[string]map[string][]event.Values{}
	}
	name := e.Schema + "." + e.Table
	if e.Op == event.Schema {
		h.reshape(name, e)
		return nil
	}
	rows, key := h.tables[name], JSON(identity(e))
	switch live := len(rows[key]) > 0; {
	case rows == nil:
		return errors.New("a row came before its table's schema event")
	case e.Op == event.Truncate:
		clear(rows)
	case e.Op == event.Insert && live && e.Key != nil:
		return errors.New("an insert of a live key")
	case (e.Op == event.Update || e.Op == event.Delete) && !live:
		return errors.New("a change to a key that is not live")
	case e.Op == event.Delete:
		rows[key] = rows[key][1:]
	case e.Key == nil:
		rows[key] = append(rows[key], e.After)
	default:
		rows[key] = []event.Values{e.After}
	}
	return nil
}

func (h *history) reshape(name string, e event.Event) {
	old := h.tables[name]
	if e.RenamedFrom != nil {
		from := e.RenamedFrom.Schema + "." + e.RenamedFrom.Table
		if old != nil {
			h.displaced[name] = old
		}
		if old = h.displaced[from]; old == nil {
			old = h.tables[from]
			delete(h.tables, from)
		}
		delete(h.displaced, from)
	}
	if delete(h.tables, name); e.Dropped {
		return
	}
	rows := map[string][]event.Values{}
	for _, row := range slices.Concat(slices.Collect(maps.Values(old))...) {
		next, key := event.Values{}, event.Values{}
		for _, column := range e.Columns {
			value := row[column.Name]
			if column.FormerName != "" {
				value = row[column.FormerName]
			}
			if column.Fill != nil {
				value = column.Fill
			}
			if next[column.Name] = value; column.Key {
				key[column.Name] = value
			}
		}
		if len(key) == 0 {
			key = next
		}
		rows[JSON(key)] = append(rows[JSON(key)], next)
	}
	h.tables[name] = rows
}

// Replayed returns the rows that the events so far give a table, named as
// schema.table, as sorted JSON.
func (r *Rig) Replayed(table string) (rows []string) {
	for _, twins := range r.tables[table] {
		for _, row := range twins {
			rows = append(rows, JSON(row))
		}
	}
	slices.Sort(rows)
	return rows
}

// RequireInSync reads the file's new events, and requires that replaying it
// gives these tables of schema public. It suits the types that to_json prints as
// events do: not numeric, bytea or timestamptz.
func (r *Rig) RequireInSync(tables ...string) {
	r.T.Helper()
	r.NewEvents()
	for _, table := range tables {
		var want []string
		for _, text := range r.Strings(`select to_json(t.*)::text from "` + table + `" t`) {
			var row event.Values
			require.NoError(r.T, json.Unmarshal([]byte(text), &row))
			want = append(want, JSON(row))
		}
		slices.Sort(want)
		got := r.Replayed("public." + table)
		for i := range min(len(want), len(got)) { // a diff of whole tables would be unreadable
			if want[i] != got[i] {
				require.Equal(r.T, want[i], got[i], "the first differing row of %s", table)
			}
		}
		require.Len(r.T, got, len(want), table)
	}
}
