package tables

import (
	"errors"
	"slices"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/changelog"
	"github.com/pgwake/pgwake/event"
)

// Adopt adds a table that a replica holds, or has dropped, under the same IDs. They
// must come in order. The caller loads its index; the next Revise and poll find what differs.
func (s *Set) Adopt(shape *event.Shape, dropped bool) (*Table, error) {
	source := &catalog.Table{OID: shape.OID, Schema: shape.Schema, Name: shape.Name}
	d := Definition{ID: shape.Table, Source: source}
	for _, c := range shape.Columns {
		source.Columns = append(source.Columns, catalog.Column{Attnum: c.Attnum, Name: c.Name, SQL: c.SQL, TypeOID: c.Type.OID, Type: c.Type, NotNull: c.NotNull})
		source.Attributes = max(source.Attributes, int(c.Attnum))
		d.LastColumn = max(d.LastColumn, c.ID)
	}
	t := &Table{log: s.log, state: state{phase: Polling, Announced: true, Used: true}}
	if dropped {
		t.state = state{phase: Dropped, Used: true}
	}
	s.all = append(s.all, t)
	err := s.define(t, d, shape)
	s.index()
	return t, err
}

// Loader returns the writer with which to load an adopted table's index. It leaves
// out the columns that the table has lost since, going by the source's tables, so
// that the rows hash as they will once it is revised.
func (s *Set) Loader(t *Table, tables []*catalog.Table) (*changelog.Table, error) {
	whole, rest := *t.Shape(), *t.Shape()
	at := slices.IndexFunc(tables, func(now *catalog.Table) bool { return now.OID == whole.OID })
	if at < 0 {
		return t.Rows, nil
	}
	rest.Columns = slices.DeleteFunc(slices.Clone(whole.Columns), func(c event.Column) bool { return tables[at].Column(c.Attnum) == nil })
	rest.Key = nil
	for _, id := range whole.KeyIDs() {
		rest.Key = append(rest.Key, rest.Position(id))
	}
	if len(rest.Columns) == len(whole.Columns) || slices.Contains(rest.Key, -1) {
		return t.Rows, nil
	}
	if err := s.define(t, t.Definition, &rest); err != nil {
		return nil, err
	}
	loader := t.Rows
	return loader, s.define(t, t.Definition, &whole)
}

// Discard forgets the tables, and indexes, of an adoption that was cut short.
func (s *Set) Discard() (err error) {
	for _, t := range s.all {
		err = errors.Join(err, t.Rows.ForgetAll())
		s.log.Unstage(documentName(definitionKind, t.ID))
		s.log.Unstage(documentName(stateKind, t.ID))
	}
	s.all = nil
	s.lastID = 0
	s.index()
	return err
}
