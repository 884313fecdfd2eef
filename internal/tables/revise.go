package tables

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"slices"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/modes"
)

// Survey is the catalog at one moment.
type Survey struct {
	Settings
	Choices []catalog.Choice
	// Tables are all of the source's, chosen or not.
	Tables []*catalog.Table
	// Feed is the feed's position, which is before any DDL that is new here.
	Feed   modes.Snapshot
	Origin event.Origin
}

func (s Survey) enums() map[uint32]*event.Type {
	enums := map[uint32]*event.Type{}
	for _, choice := range s.Choices {
		for _, column := range choice.Columns {
			for t := range column.Type.Within() {
				if t.Kind == event.Enum {
					enums[t.OID] = t
				}
			}
		}
	}
	return enums
}

// Revise brings the set into line with the catalog, and logs the schema events
// of tables that changed or went. A new table's comes with its first copy.
func (s *Set) Revise(survey Survey) error {
	known := s.match(survey)
	revisions := make([]revision, len(survey.Choices))
	kept, enums := map[*Table]bool{}, survey.enums()
	for i, choice := range survey.Choices {
		r, t := &revisions[i], known[i]
		if r.Settings = survey.Settings; t != nil && !t.Gone {
			r.old, r.oldShape, kept[t] = &t.Definition, t.Shape(), true
			r.same = t.Source.OID == choice.OID && t.Shape().Source == survey.Source
			r.enums, r.resending = enums, t.Owed.Full
		}
		r.run(choice)
	}
	// Drops come first, as another table may be taking the name.
	for _, t := range s.Live {
		if !kept[t] {
			if err := s.retire(t, survey); err != nil {
				return err
			}
		}
	}
	// All that is logged under a table's old name comes before any table takes a new one.
	var changes []change
	for i, t := range known {
		if !kept[t] {
			continue
		}
		if err := s.prepare(t, &revisions[i], survey); err != nil {
			return err
		}
		changes = append(changes, change{t, &revisions[i]})
	}
	for _, c := range vacatingFirst(changes) {
		if err := s.redefine(c.table, c.revision, survey); err != nil {
			return err
		}
	}
	for i, t := range known {
		if kept[t] {
			continue
		}
		if err := s.begin(t, &revisions[i], survey); err != nil {
			return err
		}
	}
	s.index()
	return nil
}

// match returns the known table for each choice, or nil: the one with its OID,
// else the one whose name it has taken.
func (s *Set) match(survey Survey) []*Table {
	byOID, byName := map[uint32]*Table{}, map[string]*Table{}
	for _, t := range s.all {
		if !t.Gone && t.Shape().Source == survey.Source {
			byOID[t.Source.OID] = t
		}
		if other := byName[t.Source.Ident()]; other == nil || other.Gone {
			byName[t.Source.Ident()] = t
		}
	}
	known, taken := make([]*Table, len(survey.Choices)), map[*Table]bool{}
	for i, choice := range survey.Choices {
		known[i] = byOID[choice.OID]
		taken[known[i]] = true
	}
	for i, choice := range survey.Choices {
		if t := byName[choice.Ident()]; known[i] == nil && !taken[t] {
			known[i] = t
		}
	}
	return known
}

func (s *Set) retire(t *Table, survey Survey) error {
	exists := t.Shape().Source == survey.Source && slices.ContainsFunc(survey.Tables, func(c *catalog.Table) bool { return c.OID == t.Source.OID })
	if !exists {
		if err := s.Fold(t, t.Seen, "the table was dropped, with any changes that were not yet read"); err != nil {
			return err
		}
	}
	announced := t.Announced
	t.Progress = Progress{Used: t.Used, Gone: true}
	t.Touch()
	if exists || !announced {
		return t.Rows.ForgetAll()
	}
	return t.Rows.Drop(survey.Origin)
}

// begin starts a table that is new, or has the name of one that is gone.
func (s *Set) begin(t *Table, r *revision, survey Survey) error {
	if t == nil {
		t = &Table{Definition: Definition{ID: s.lastID + 1}}
		s.all = append(s.all, t)
	} else {
		// Sinks may still hold the old table; its columns must not pass for these.
		for i := range r.shape.Columns {
			r.shape.Columns[i].ID += t.LastColumn
		}
		r.next.LastColumn += t.LastColumn
	}
	r.next.ID, t.Progress = t.ID, Progress{Used: t.Used, Copying: true, Silent: survey.Silent}
	return s.define(t, r.next, r.shape, survey.MaskKey)
}

// change is a known table and its next definition.
type change struct {
	table    *Table
	revision *revision
}

// vacatingFirst orders changes so that a table leaves its name before another
// takes it. Only among tables that trade names is that impossible.
func vacatingFirst(changes []change) (ordered []change) {
	holders := map[string]change{}
	for _, c := range changes {
		holders[c.table.Source.Ident()] = c
	}
	var place func(name string)
	place = func(name string) {
		if c, waiting := holders[name]; waiting {
			delete(holders, name)
			place(c.revision.next.Source.Ident())
			ordered = append(ordered, c)
		}
	}
	for _, c := range changes {
		place(c.table.Source.Ident())
	}
	return ordered
}

// prepare does what a revision asks of a table under its old definition.
func (s *Set) prepare(t *Table, r *revision, survey Survey) error {
	if r.fold != "" {
		if err := s.Fold(t, t.Horizon(survey.Feed), r.fold); err != nil {
			return err
		}
	}
	t.owe(r.effect)
	if r.afresh {
		return t.Restart(survey.Origin)
	}
	return nil
}

// redefine gives a table its next definition, and logs the schema event if consumers can tell.
func (s *Set) redefine(t *Table, r *revision, survey Survey) error {
	previous := t.Shape()
	if t.OldHashes && !extends(r.shape, previous) {
		t.DropOldHashes() // every row is about to be hashed anew, and an old hash could match by chance
	}
	r.shape.ID, r.next.ShapeID = previous.ID, previous.ID
	sameShape, shapeErr := equalJSON(previous, r.shape)
	sameDefinition, err := equalJSON(&t.Definition, &r.next)
	if err = errors.Join(err, shapeErr); err != nil || sameShape && sameDefinition {
		return err
	}
	if sameShape {
		return s.define(t, r.next, previous, survey.MaskKey)
	}
	err = s.define(t, r.next, r.shape, survey.MaskKey)
	onlyBefore := *r.shape
	onlyBefore.ID, onlyBefore.Before = previous.ID, previous.Before
	if unseen, _ := equalJSON(previous, &onlyBefore); t.Announced && !unseen && err == nil {
		t.Rows.Log(&event.Record{Op: event.Schema, Origin: survey.Origin, Detail: &event.Detail{Previous: previous}})
	}
	return err
}

// extends reports whether a shape has another's columns in their places, with
// the values that they had.
func extends(shape, previous *event.Shape) bool {
	count := len(previous.Columns)
	return len(shape.Columns) >= count && slices.EqualFunc(shape.Columns[:count], previous.Columns, func(a, b event.Column) bool {
		return a.ID == b.ID && a.Epoch == b.Epoch && a.Revision == b.Revision
	})
}

// equalJSON compares as the store does, to which nil and empty are alike.
func equalJSON[T any](a, b *T) (bool, error) {
	first, errA := json.Marshal(a)
	second, errB := json.Marshal(b)
	return slices.Equal(first, second), errors.Join(errA, errB)
}

func (t *Table) owe(e effect) {
	if e.owed.Audit != "" && t.Joined {
		t.Owed.Audit = e.owed.Audit
		t.Touch()
	}
	if e.fold == "" && e.owed.Check == "" && !e.moved {
		return
	}
	t.Touch()
	t.Owed.Leaves, t.Owed.Check = append(t.Owed.Leaves, e.owed.Leaves...), cmp.Or(t.Owed.Check, e.owed.Check)
	// Renewing hashes unseen would hide what a pending check is to find.
	checking := t.Owed.Check != "" || t.Sweep != nil && !t.Copying
	t.Owed.Full = t.Owed.Full || e.owed.Full || e.owed.Rehash && checking
	t.Owed.Rehash = (t.Owed.Rehash || e.owed.Rehash) && !t.Owed.Full
	switch {
	case t.Sweep == nil:
	case t.Copying && (t.Owed.Full || t.Owed.Rehash):
		t.Sweep = nil
	case e.moved:
		t.Sweep.Pages, t.Sweep.Next, t.Sweep.Touched = 0, 0, math.MaxInt64
	}
}
