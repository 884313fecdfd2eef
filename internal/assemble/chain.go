package assemble

import (
	"bytes"
	"slices"

	"github.com/pgwake/pgwake/changelog"
	"github.com/pgwake/pgwake/event"
	track "github.com/pgwake/pgwake/internal/tables"
)

const unchained = "a change did not follow from the row's last known version, so a write was missed"

// step is one thing to do to one key. A change of key is two steps.
type step struct {
	table  *track.Table
	origin event.Origin
	// old is nil for an insert and new for a delete. Unless whole, old has just its key.
	old, new *changelog.Version
	whole    bool
	shuffled bool
}

func (s *step) key() []byte {
	if s.old != nil {
		return s.old.Key
	}
	return s.new.Key
}

func (a *Applier) apply(r *row) error {
	t := r.table
	s := step{table: t, origin: r.origin, whole: r.hasOld && r.oldWhole, shuffled: r.relation.Unordered}
	if r.op != event.Insert && (t.Rows.Keyless() && !s.whole || !keyPresent(t, r.keyed())) {
		return a.fold(t, "a change came without the row's key; its replica identity was changed")
	}
	if r.op != event.Delete && !keyPresent(t, r.new) {
		return a.fold(t, "a row was written while its key could be NULL")
	}
	if r.op != event.Delete {
		values := t.View.Project(&a.projected, r.new)
		for at, value := range r.masked {
			values[at] = value
		}
		t.Rows.Fill(&a.new, values)
		s.new = &a.new
	}
	if r.hasOld {
		t.Rows.Fill(&a.old, t.View.Project(&a.projected, r.old))
		s.old = &a.old
	} else if r.op == event.Update {
		s.old = s.new
	}

	if s.old != nil && t.Filter != "" && (!s.whole || t.Drifts) {
		// The index holds just the rows that passed the filter.
		was, err := t.Rows.Lookup(s.old.Key)
		if err != nil {
			return err
		}
		r.keepOld = was != nil
	}
	if !r.keepOld {
		s.old = nil
	}
	if !r.keepNew {
		s.new = nil
	}
	if s.old != nil && s.new != nil && (t.Rows.Keyless() || !bytes.Equal(s.old.Key, s.new.Key)) {
		removal := s
		removal.new, s.old = nil, nil
		if err := a.take(&removal); err != nil || !t.Joined {
			return err
		}
	}
	if s.old == nil && s.new == nil {
		return nil
	}
	return a.take(&s)
}

func keyPresent(t *track.Table, values [][]byte) bool {
	for _, at := range t.Shape().Key {
		if values[t.View.Positions[at]] == nil {
			return false
		}
	}
	return true
}

// take does a step, and then any that were waiting for it.
//
// An application's trigger that updates a row of the statement that fired it
// is recorded before that statement is, and under a deferrable key a row may
// move onto a key before its holder has left. So a step that does not follow
// from the index waits for the one that it does follow from.
func (a *Applier) take(s *step) error {
	done, err := s.try()
	switch {
	case err != nil:
		return err
	case !done && (!s.shuffled || !a.waiting.add(s)):
		return a.fold(s.table, unchained)
	case !done || a.waiting.bytes == 0:
		return nil
	}
	return a.waiting.resume(s.table, string(s.key()))
}

func (s *step) try() (done bool, err error) {
	rows := s.table.Rows
	was, err := rows.Lookup(s.key())
	if err != nil {
		return false, err
	}
	if s.old == nil {
		if done = was == nil || rows.Keyless(); done {
			rows.Add(event.Insert, s.new, was, s.origin)
		}
		return done, nil
	}
	if was == nil || s.shuffled && !rows.Holds(was, s.old) {
		return false, nil
	}
	var whole *changelog.Version
	if s.whole {
		whole = s.old
	}
	if s.new == nil {
		return true, rows.Delete(s.old.Key, was, whole, s.origin)
	}
	return true, rows.Update(s.new, was, whole, s.origin)
}

// waitingLimit bounds the steps in memory. Past it, a poll finds the outcome.
const waitingLimit = 32 << 20

// waiting holds the steps that cannot be done yet, by table and key.
type waiting struct {
	steps map[*track.Table]map[string][]*step
	bytes int
}

func (s *step) size() (size int) {
	for _, v := range [...]*changelog.Version{s.old, s.new} {
		if v != nil {
			size += len(v.Row) + 200
		}
	}
	return size
}

func (w *waiting) has(t *track.Table) bool { return len(w.steps[t]) > 0 }

func (w *waiting) add(s *step) (room bool) {
	// A long line for one key would cost its square to work off.
	if w.bytes > waitingLimit || len(w.steps[s.table][string(s.key())]) >= 1000 {
		return false
	}
	kept := *s
	for _, v := range [...]**changelog.Version{&kept.old, &kept.new} {
		if *v != nil {
			*v = (*v).Clone()
		}
	}
	if w.steps == nil {
		w.steps = map[*track.Table]map[string][]*step{}
	}
	if w.steps[s.table] == nil {
		w.steps[s.table] = map[string][]*step{}
	}
	key := string(s.key())
	w.steps[s.table][key], w.bytes = append(w.steps[s.table][key], &kept), w.bytes+s.size()
	return true
}

func (w *waiting) resume(t *track.Table, key string) error {
	line := w.steps[t][key]
	for i := 0; i < len(line); i++ {
		done, err := line[i].try()
		if err != nil {
			return err
		}
		if done {
			w.bytes -= line[i].size()
			line, i = slices.Delete(line, i, i+1), -1
		}
	}
	if len(line) == 0 {
		delete(w.steps[t], key)
	} else {
		w.steps[t][key] = line
	}
	return nil
}

func (w *waiting) drop(t *track.Table) {
	for _, line := range w.steps[t] {
		for _, s := range line {
			w.bytes -= s.size()
		}
	}
	delete(w.steps, t)
}
