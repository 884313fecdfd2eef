package delivery

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/store"
)

// roster is the tables that a sink may hold rows of, by the names under which it
// holds them. It shows which drops and renames a sink that has missed events must hear of.
type roster struct {
	// prefix begins the names of its documents. Each listing has its own, since a
	// cursor is saved after every batch and there may be thousands of tables.
	prefix   string
	listings map[tableName]*listing
	unsaved  map[tableName]bool
}

type tableName struct{ schema, table string }

func nameOf(shape *event.Shape) tableName { return tableName{shape.Schema, shape.Name} }

// listing is one table of a roster.
type listing struct {
	// ShapeID is the last shape that the sink was handed, at Seq.
	ShapeID uint32 `json:"shape"`
	Seq     uint64 `json:"seq,omitempty"`
	// Until is the seq of the event that frees the name, once the sink acknowledges it.
	Until uint64 `json:"until,omitempty"`

	shape *event.Shape
}

func newRoster(sinkID string) *roster {
	return &roster{prefix: "roster/" + tag(sinkID) + "/", listings: map[tableName]*listing{}, unsaved: map[tableName]bool{}}
}

func (r *roster) load(s *store.Store) error {
	listings, err := store.Load[listing](s, r.prefix)
	if err != nil {
		return err
	}
	for _, l := range listings {
		if l.shape, err = s.Shape(l.ShapeID); err != nil {
			return err
		}
		r.listings[nameOf(l.shape)] = l
	}
	return nil
}

// save leaves it to the next durable write to sync the changes.
func (r *roster) save(s *store.Store) (err error) {
	for name := range r.unsaved {
		document := fmt.Sprintf("%s%q.%q", r.prefix, name.schema, name.table)
		if l := r.listings[name]; l != nil {
			err = errors.Join(err, store.Save(s, document, l, false))
		} else {
			err = errors.Join(err, s.Remove(document, false))
		}
	}
	clear(r.unsaved)
	return err
}

func (r *roster) list(shape *event.Shape, seq uint64) {
	r.listings[nameOf(shape)] = &listing{ShapeID: shape.ID, Seq: seq, shape: shape}
	r.unsaved[nameOf(shape)] = true
}

// free notes that the event at seq takes a table from its name.
func (r *roster) free(shape *event.Shape, seq uint64) {
	// In a swap of names, the other table may have this one already.
	if l := r.listings[nameOf(shape)]; l != nil && l.shape.Table == shape.Table {
		l.Until = seq
		r.unsaved[nameOf(shape)] = true
	}
}

// note follows a schema event that the sink is handed.
func (r *roster) note(record *event.Record) {
	detail := record.Detail
	if detail != nil && detail.Previous != nil {
		r.free(detail.Previous, record.Seq)
	}
	if detail == nil || !detail.Dropped {
		r.list(record.Shape, record.Seq)
	}
}

// holder returns the listing that has a table's name, or nil.
func (r *roster) holder(shape *event.Shape) *listing {
	if l := r.listings[nameOf(shape)]; l != nil && l.Until == 0 {
		return l
	}
	return nil
}

// prune drops the names that were freed by events which the sink has acknowledged.
func (r *roster) prune(acknowledged uint64) {
	for name, l := range r.listings {
		if l.Until != 0 && l.Until <= acknowledged {
			delete(r.listings, name)
			r.unsaved[name] = true
		}
	}
}

// rewind takes back the freeing of names by events after acknowledged, which the sink will never get.
func (r *roster) rewind(acknowledged uint64) {
	r.prune(acknowledged)
	for _, l := range r.listings {
		if l.Until != 0 {
			r.free(l.shape, 0)
		}
	}
}

// Notice is one sink's need to hear of tables that were dropped or renamed while it got no events of theirs.
type Notice struct {
	Audience store.Audience
	// Tables are as the sink last knew them.
	Tables []*event.Shape

	dispatcher *Dispatcher
}

// Notices returns what the open sinks need to hear. It must be logged before any seed. gone
// reports whether a table's name is now unused, and must not call the Dispatcher.
func (d *Dispatcher) Notices(gone func(*event.Shape) bool) (notices []Notice) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, w := range d.workers {
		var tables []*event.Shape
		for _, l := range w.roster.listings {
			if l.Until == 0 && w.needsSeed(l.shape) && gone(l.shape) {
				tables = append(tables, l.shape)
			}
		}
		if len(tables) > 0 {
			slices.SortFunc(tables, func(a, b *event.Shape) int { return cmp.Compare(a.ID, b.ID) })
			notices = append(notices, Notice{w.Audience, tables, d})
		}
	}
	return notices
}

// Done says that the notice ends at seq.
func (n Notice) Done(seq uint64) error {
	return n.dispatcher.updateSeeding(n.Audience, func(c *cursor) {
		for _, shape := range n.Tables {
			c.roster.free(shape, seq)
		}
	})
}
