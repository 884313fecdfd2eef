package tables

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/changelog"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/modes"
	"github.com/pgwake/pgwake/store"
)

// Set is all of a stream's tables.
type Set struct {
	// Live are the tables being captured, oldest first.
	Live []*Table
	// OnGap is told why a joined table is being folded, and may forbid it.
	OnGap func(t *Table, cause string) error

	journal *changelog.Journal
	// all has the Gone ones too, which hold their names in case they come back.
	all       []*Table
	byLeaf    map[uint32]*Table
	lastID    uint32
	lastShape uint32
}

func documentName(kind string, id uint32) string { return fmt.Sprintf("%s/%010d", kind, id) }

// Load reads the tables from the store.
func Load(s *store.Store, journal *changelog.Journal, maskKey string) (*Set, error) {
	definitions, err := store.Load[Definition](s, "table/")
	if err != nil {
		return nil, err
	}
	progress, err := store.Load[Progress](s, "progress/")
	if err != nil {
		return nil, err
	}
	set := &Set{journal: journal}
	for i, definition := range definitions {
		shape, err := s.Shape(definition.ShapeID)
		if err != nil {
			return nil, err
		}
		t := &Table{Definition: *definition, Progress: *progress[i], View: newView(definition, shape, maskKey)}
		if t.Rows, err = journal.Table(shape); err != nil {
			return nil, err
		}
		t.Rows.OldHashes = t.OldHashes
		set.all, set.lastID, set.lastShape = append(set.all, t), t.ID, max(set.lastShape, shape.ID)
	}
	set.index()
	return set, nil
}

func (s *Set) index() {
	s.Live, s.byLeaf = nil, map[uint32]*Table{}
	for _, t := range s.all {
		if !t.Gone {
			s.Live = append(s.Live, t)
			for _, leaf := range t.Source.Leaves {
				s.byLeaf[leaf.OID] = t
			}
		}
	}
}

// Stage adds what has changed to the journal's next commit.
func (s *Set) Stage() (err error) {
	for _, t := range s.all {
		if t.redefined {
			err = errors.Join(err, store.Stage(s.journal.Writer, documentName("table", t.ID), &t.Definition))
		}
		if t.redefined || t.progressed {
			err = errors.Join(err, store.Stage(s.journal.Writer, documentName("progress", t.ID), &t.Progress))
		}
		t.redefined, t.progressed = false, false
	}
	return err
}

// LastID is the highest table ID given out.
func (s *Set) LastID() uint32 { return s.lastID }

// ByLeaf returns the live table that has this leaf, or nil.
func (s *Set) ByLeaf(oid uint32) *Table { return s.byLeaf[oid] }

// Sources returns the live tables' definitions.
func (s *Set) Sources() (tables []*catalog.Table) {
	for _, t := range s.Live {
		tables = append(tables, t.Source)
	}
	return tables
}

// Fold makes a joined table polled, until a poll has healed it. horizon must
// see only changes that are in the log.
func (s *Set) Fold(t *Table, horizon modes.Snapshot, cause string) error {
	if !t.Joined {
		return nil
	}
	if err := s.OnGap(t, cause); err != nil {
		return err
	}
	t.Joined, t.Unsettled, t.Healing, t.Seen = false, false, true, horizon
	t.Touch()
	return nil
}

// Announce logs a new table's schema event.
func (t *Table) Announce(origin event.Origin) error {
	t.Rows.Log(&event.Record{Op: event.Schema, Origin: origin, Detail: &event.Detail{}})
	used := t.Used
	t.Announced, t.Used = true, true
	t.Touch()
	if used {
		return t.Rows.Truncate(origin)
	}
	return nil
}

// Restart empties a table in the log and the index, so that it is copied again.
func (t *Table) Restart(origin event.Origin) error {
	t.Progress = Progress{Announced: t.Announced, Used: t.Used, Copying: true, Silent: t.Silent && t.Copying,
		Mark: t.Mark, Fence: t.Fence, Healing: t.Healing, Backfills: t.Backfills, FailedBackfills: t.FailedBackfills}
	t.DropOldHashes()
	if !t.Announced || t.Silent {
		return t.Rows.ForgetAll()
	}
	return t.Rows.Truncate(origin)
}

// Discard forgets every table, and their indexes.
func (s *Set) Discard() (err error) {
	for _, t := range s.all {
		err = errors.Join(err, t.Rows.ForgetAll(), s.journal.Unstage(documentName("table", t.ID)), s.journal.Unstage(documentName("progress", t.ID)))
	}
	s.all, s.lastID = nil, 0
	s.index()
	return err
}

// Adopt adds a table that a replica holds, under the same IDs. The caller
// loads its index; the next Revise and poll then find what differs.
func (s *Set) Adopt(shape *event.Shape, gone bool) (*Table, error) {
	source := &catalog.Table{OID: shape.OID, Schema: shape.Schema, Name: shape.Name}
	d := Definition{ID: shape.Table, Source: source}
	for _, c := range shape.Columns {
		source.Columns = append(source.Columns, catalog.Column{Attnum: c.Attnum, Name: c.Name, SQL: c.SQL, TypeOID: c.Type.OID, Type: c.Type, NotNull: c.NotNull})
		d.LastColumn, source.Attributes = max(d.LastColumn, c.ID), max(source.Attributes, int(c.Attnum))
	}
	t := &Table{Progress: Progress{Announced: !gone, Used: true, Gone: gone}}
	s.all = append(s.all, t)
	err := s.define(t, d, shape, "")
	s.index()
	return t, err
}

// Loader returns the writer with which to load an adopted table's index. It
// leaves out the columns that the source has dropped since, so that the rows
// hash as they will once the table is revised.
func (s *Set) Loader(t *Table, tables []*catalog.Table) (*changelog.Table, error) {
	whole, rest := *t.Shape(), *t.Shape()
	at := slices.IndexFunc(tables, func(now *catalog.Table) bool { return now.OID == whole.OID })
	if at < 0 {
		return t.Rows, nil
	}
	rest.Columns = slices.DeleteFunc(slices.Clone(whole.Columns), func(c event.Column) bool { return tables[at].Column(c.Attnum) == nil })
	rest.Key = nil
	for _, position := range whole.Key {
		rest.Key = append(rest.Key, rest.Position(whole.Columns[position].ID))
	}
	if len(rest.Columns) == len(whole.Columns) || slices.Contains(rest.Key, -1) {
		return t.Rows, nil
	}
	if err := s.define(t, t.Definition, &rest, ""); err != nil {
		return nil, err
	}
	rows := t.Rows
	return rows, s.define(t, t.Definition, &whole, "")
}

// define gives a table its definition and, if it is not the present one, its shape.
func (s *Set) define(t *Table, d Definition, shape *event.Shape, maskKey string) (err error) {
	if t.Rows == nil || shape != t.Shape() {
		s.lastShape++
		shape.ID, shape.Table = s.lastShape, d.ID
		if err := s.journal.AddShape(shape); err != nil {
			return err
		}
		if t.Rows, err = s.journal.Table(shape); err != nil {
			return err
		}
	}
	t.Rows.OldHashes = t.OldHashes
	d.ShapeID, s.lastID = shape.ID, max(s.lastID, d.ID)
	t.Definition, t.View, t.redefined = d, newView(&d, shape, maskKey), true
	return nil
}
