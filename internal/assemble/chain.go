package assemble

import (
	"slices"

	"github.com/pgwake/pgwake/changelog"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/tables"
)

const unchained = "a change did not follow from the row's last known version, so a write was missed"

// step is one thing to do to one key. A change of key is two steps.
type step struct {
	table  *tables.Table
	origin event.Origin
	// old is nil for an insert and new for a delete. Unless whole, old has just its key.
	old, new  *changelog.Version
	whole     bool
	unordered bool
}

func (s *step) key() []byte {
	if s.old != nil {
		return s.old.Key
	}
	return s.new.Key
}

// try logs the step, if it follows from what the index has.
func (s *step) try() (done bool, err error) {
	rows := s.table.Rows
	was, err := rows.Lookup(s.key())
	if err != nil {
		return false, err
	}
	if s.old == nil {
		if was != nil && !rows.Keyless() {
			return false, nil
		}
		rows.Add(event.Insert, s.new, was, s.origin)
		return true, nil
	}
	if was == nil || s.unordered && !rows.Holds(was, s.old) {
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

func (s *step) size() (size int) {
	const overhead = 200
	for _, v := range [...]*changelog.Version{s.old, s.new} {
		if v != nil {
			size += len(v.Row) + overhead
		}
	}
	return size
}

// Past these limits, a poll finds the outcome. A long line for one key would cost its square to work off.
const (
	maxWaitingBytes  = 32 << 20
	maxWaitingPerKey = 1000
)

// chain does steps in an order in which each follows from the last.
//
// An application's trigger that updates a row of the statement that fired it
// is recorded before that statement is, and under a deferrable key a row may
// move onto a key before its holder has left. So a step that does not follow
// from the index waits for the one that it does follow from.
type chain struct {
	// waiting has those steps by table and key.
	waiting map[*tables.Table]map[string][]*step
	bytes   int
}

func (c *chain) waits(t *tables.Table) bool { return len(c.waiting[t]) > 0 }

// take borrows a step and does it, now or later. It reports false for one that can never follow.
func (c *chain) take(s *step) (follows bool, err error) {
	done, err := s.try()
	switch {
	case err != nil:
		return false, err
	case !done:
		return s.unordered && c.hold(*s), nil
	case c.bytes == 0:
		return true, nil
	}
	return true, c.resume(s.table, string(s.key()))
}

func (c *chain) hold(s step) (room bool) {
	key := string(s.key())
	if c.bytes > maxWaitingBytes || len(c.waiting[s.table][key]) >= maxWaitingPerKey {
		return false
	}
	if s.old != nil {
		s.old = s.old.Clone()
	}
	if s.new != nil {
		s.new = s.new.Clone()
	}
	if c.waiting[s.table] == nil {
		c.waiting[s.table] = map[string][]*step{}
	}
	c.waiting[s.table][key] = append(c.waiting[s.table][key], &s)
	c.bytes += s.size()
	return true
}

// resume does the steps of a key that now follow.
func (c *chain) resume(t *tables.Table, key string) error {
	line := c.waiting[t][key]
	for i := 0; i < len(line); {
		done, err := line[i].try()
		if err != nil {
			return err
		}
		if !done {
			i++
			continue
		}
		c.bytes -= line[i].size()
		line = slices.Delete(line, i, i+1)
		i = 0 // an earlier one may follow from this
	}
	if len(line) == 0 {
		delete(c.waiting[t], key)
	} else {
		c.waiting[t][key] = line
	}
	return nil
}

func (c *chain) drop(t *tables.Table) {
	for _, line := range c.waiting[t] {
		for _, s := range line {
			c.bytes -= s.size()
		}
	}
	delete(c.waiting, t)
}
