package assemble

import (
	"bytes"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/tables"
	"github.com/pgwake/pgwake/modes"
)

// row is a change with its values in the order of the table's columns.
type row struct {
	*binding
	op       event.Op
	origin   event.Origin
	old, new [][]byte
	// hasOld is false for an update that did not change the key, and says so by giving none.
	hasOld, oldWhole bool
	// keepOld and keepNew say whether each version passes the row filter.
	keepOld, keepNew bool
	// masked are values from the index, by position in the shape, that need no masking.
	masked map[int][]byte
}

// widen sets r's values from a change, and reports whether they fit.
func (r *row) widen(c *modes.Change, oldBuffer, newBuffer *[][]byte) bool {
	oldFits, newFits := true, true
	r.hasOld = c.Op == event.Delete || c.Op == event.Update && (c.Old != nil || c.OldWhole)
	if r.hasOld {
		r.old, oldFits = r.arrange(c.Old, oldBuffer)
	}
	if c.Op != event.Delete {
		r.new, newFits = r.arrange(c.New, newBuffer)
	}
	return r.fits && oldFits && newFits
}

// keyed returns the values that hold the key which the row had before the change.
func (r *row) keyed() [][]byte {
	if r.hasOld {
		return r.old
	}
	return r.new
}

// write masks a whole row, and logs it as the steps that it comes to under the row filter.
func (a *Assembler) write(r *row) error {
	t := r.table
	s := step{table: t, origin: r.origin, whole: r.hasOld && r.oldWhole, unordered: r.relation.Unordered}
	if r.op != event.Insert && (t.Rows.Keyless() && !s.whole || !keyPresent(t, r.keyed())) {
		return a.resync(t, "a change came without the row's key; its replica identity was changed")
	}
	if r.op != event.Delete && !keyPresent(t, r.new) {
		return a.resync(t, "a row was written while its key could be NULL")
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

	if s.old != nil && t.Filter != "" && (!s.whole || t.Drifts()) {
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
		removal.new = nil
		s.old = nil
		if err := a.take(&removal); err != nil || !t.Streaming() {
			return err
		}
	}
	if s.old == nil && s.new == nil {
		return nil
	}
	return a.take(&s)
}

func keyPresent(t *tables.Table, values [][]byte) bool {
	for _, at := range t.Shape().Key {
		if values[t.View.Positions[at]] == nil {
			return false
		}
	}
	return true
}

func (a *Assembler) take(s *step) error {
	if follows, err := a.chain.take(s); follows || err != nil {
		return err
	}
	return a.resync(s.table, unchained)
}
