package checker

import (
	"crypto/md5"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Row is a row's columns as JSON.
type Row map[string]json.RawMessage

func (r Row) number(column string) int64 {
	n, _ := strconv.ParseInt(string(r[column]), 10, 64) // a zero matches no state
	return n
}

func (r Row) version() Version {
	var body string
	_ = json.Unmarshal(r["body"], &body) // an empty body matches no state
	return Version{r.number("ver"), fmt.Sprintf("%x", md5.Sum([]byte(body)))}
}

func (r Row) String() string {
	var fields []string
	for _, name := range slices.Sorted(maps.Keys(r)) {
		if value := r[name]; len(value) > 40 {
			fields = append(fields, fmt.Sprintf("%s=md5:%x", name, md5.Sum(value)))
		} else {
			fields = append(fields, name+"="+string(value))
		}
	}
	return strings.Join(fields, " ")
}

type event struct {
	ID, Op, Table      string
	Seq                uint64
	Key, Before, After Row
	Source             struct{ TxID *uint64 }
	Columns            []column
	Dropped            bool
}

type column struct {
	Name       string
	FormerName string `json:"former_name"`
	Fill       json.RawMessage
}

// replay is a consumer of one sink.
type replay struct {
	stream string
	seq    uint64
	// tables holds each announced table's rows by ID. Only duplicates share one.
	tables   map[string]map[int64][]Row
	observed map[Key][]observation
}

func (r *replay) apply(line []byte) error {
	var e event
	if err := json.Unmarshal(line, &e); err != nil {
		return fmt.Errorf("after seq %d comes a line that is no event: %w", r.seq, err)
	}
	if err := r.applyEvent(&e); err != nil {
		return fmt.Errorf("event %s (%s %s %v): %w", e.ID, e.Op, e.Table, e.Key, err)
	}
	return nil
}

func (r *replay) applyEvent(e *event) error {
	stream, ok := strings.CutSuffix(e.ID, fmt.Sprintf("-%d", e.Seq))
	switch {
	case !ok:
		return errors.New("its id does not end in its seq")
	case stream != r.stream: // the state folder was lost, and the new stream sends all rows
		for table := range r.tables {
			r.truncate(table, e.ID)
		}
	case e.Seq <= r.seq:
		return fmt.Errorf("it comes after seq %d", r.seq)
	}
	r.stream = stream
	r.seq = e.Seq

	switch {
	case e.Op == "schema":
		r.applySchema(e)
	case r.tables[e.Table] == nil:
		return errors.New("no schema event came before it")
	case e.Op == "truncate":
		r.truncate(e.Table, e.ID)
	case e.Key == nil:
		return r.changeKeyless(e)
	default:
		return r.change(e)
	}
	return nil
}

func (r *replay) observe(e *event, id int64, o observation) {
	key := Key{e.Table, id}
	o.event = e.ID
	r.observed[key] = append(r.observed[key], o)
}

func (r *replay) truncate(table, eventID string) {
	for id := range r.tables[table] {
		r.observe(&event{ID: eventID, Table: table}, id, observation{optional: true})
	}
	clear(r.tables[table])
}

func (r *replay) applySchema(e *event) {
	if e.Dropped {
		r.truncate(e.Table, e.ID)
		delete(r.tables, e.Table)
		return
	}
	if r.tables[e.Table] == nil {
		r.tables[e.Table] = map[int64][]Row{}
	}
	for _, rows := range r.tables[e.Table] {
		for i, old := range rows {
			rows[i] = Row{}
			for _, c := range e.Columns {
				switch {
				case c.Fill != nil:
					rows[i][c.Name] = c.Fill
				case c.FormerName != "":
					rows[i][c.Name] = old[c.FormerName]
				default:
					rows[i][c.Name] = old[c.Name]
				}
			}
		}
	}
}

func (r *replay) change(e *event) error {
	rows := r.tables[e.Table]
	id := e.Key.number("id")
	live := rows[id] != nil
	switch {
	case e.Op == "insert" && live:
		return errors.New("the key is live")
	case (e.Op == "update" || e.Op == "delete") && !live:
		return errors.New("the key is not live")
	case e.Before != nil && (!live || e.Before.version() != rows[id][0].version()):
		return fmt.Errorf("its before is %v, but the row was %v", e.Before, rows[id])
	case e.Op == "delete":
		delete(rows, id)
		r.observe(e, id, observation{})
		return nil
	case e.After.number("id") != id:
		return errors.New("its key is not its row's")
	case e.Op == "update" && e.Source.TxID != nil && e.After.version() == rows[id][0].version():
		// Only a comparison, which knows no transaction, may send a version again.
		return errors.New("the change came twice")
	}
	rows[id] = []Row{e.After}
	r.observe(e, id, observation{Version: e.After.version()})
	return nil
}

// changeKeyless applies an event of a table without a key, whose row counts as
// live while it has any duplicate.
func (r *replay) changeKeyless(e *event) error {
	rows := r.tables[e.Table]
	switch e.Op {
	case "snapshot", "insert":
		id := e.After.number("ver")
		rows[id] = append(rows[id], e.After)
		r.observe(e, id, observation{Version: e.After.version()})
	case "delete":
		id := e.Before.number("ver")
		i := slices.IndexFunc(rows[id], func(row Row) bool { return row.String() == e.Before.String() })
		if i < 0 {
			return fmt.Errorf("no live row is %v", e.Before)
		}
		rows[id] = slices.Delete(rows[id], i, i+1)
		if len(rows[id]) == 0 {
			delete(rows, id)
			// After DDL a comparison replaces the row, though no writer did.
			r.observe(e, id, observation{optional: e.Source.TxID == nil})
		}
	default:
		return errors.New("a table without a key has only inserts and deletes")
	}
	return nil
}
