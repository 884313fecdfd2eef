package assemble

import (
	"slices"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/event"
	track "github.com/pgwake/pgwake/internal/tables"
	"github.com/pgwake/pgwake/modes"
)

// binding maps a feed's layout of one leaf to its table's columns.
//
// It goes by position, not by name: a table stays joined only through DDL that
// leaves positions alone, and a row from before ADD COLUMN is just shorter.
type binding struct {
	relation *modes.Relation
	// table is nil for a leaf that is not captured. source is its definition then.
	table  *track.Table
	source *catalog.Table
	leaf   *catalog.Leaf
	// places holds each of the feed's values' position among the table's columns.
	places []int
	// inOrder says that places is all of the table's columns, in order.
	inOrder, fits bool
	// unused are the positions of hidden columns that nothing is worked out from.
	unused []int
	// fill holds each column's value in rows that are older than it.
	fill       [][]byte
	derivation *derivation
}

func (b *binding) current(tables *track.Set) bool {
	t := tables.ByLeaf(b.relation.OID)
	return t == b.table && t != nil && t.Source == b.source
}

func (a *Applier) bind(relation *modes.Relation) (*binding, error) {
	b := a.last
	if b == nil || b.relation != relation {
		b = a.bindings[relation.OID]
	}
	if b == nil || b.relation != relation {
		// A new layout may come of DDL that the stream has not seen yet.
		if err := a.resurvey(); err != nil {
			return nil, err
		}
	} else if b.table != nil && !b.table.Gone && b.table.Source == b.source || b.table == nil && a.tables.ByLeaf(relation.OID) == nil {
		a.last = b
		return b, nil
	}
	names, err := a.transcodeNames(relation.Names)
	if err != nil {
		return nil, err
	}
	b = newBinding(relation, names, a.tables.ByLeaf(relation.OID))
	a.bindings[relation.OID], a.last = b, b
	return b, nil
}

// newBinding takes the relation's names in UTF-8.
func newBinding(relation *modes.Relation, names []string, t *track.Table) *binding {
	b := &binding{relation: relation, table: t, fits: true}
	if t == nil {
		return b
	}
	b.source = t.Source
	b.leaf = &t.Source.Leaves[slices.IndexFunc(t.Source.Leaves, func(l catalog.Leaf) bool { return l.OID == relation.OID })]
	places := map[string]int{}
	for i, column := range t.Source.Columns {
		places[column.Name] = i
	}
	var derived []int
	filtered := t.FilterInputs()
	for _, name := range b.leaf.Columns {
		place := places[name]
		column := &t.Source.Columns[place]
		omitted := column.Generated != "" && names != nil && !slices.Contains(names, name)
		wanted := !slices.Contains(t.Hidden, column.Attnum) || slices.Contains(filtered, column.Attnum)
		if wanted && (omitted || column.Virtual) {
			derived = append(derived, place)
			b.fits = b.fits && !column.Irreproducible
		}
		if omitted {
			continue
		}
		if at := len(b.places); at < len(relation.Types) && relation.Types[at] != column.TypeOID {
			b.fits = false
		}
		b.places = append(b.places, place)
	}
	b.inOrder = len(b.places) == len(t.Source.Columns) && slices.IsSorted(b.places)
	b.fill = make([][]byte, len(t.Source.Columns))
	for i, column := range t.Source.Columns {
		if column.Missing != nil {
			b.fill[i] = track.SoleElement(*column.Missing)
		}
	}
	// A later rewrite makes the server forget the value; the shape does not.
	for i, column := range t.Shape().Columns {
		if column.Fill != nil && column.Mask == "" {
			b.fill[t.View.Positions[i]] = []byte(*column.Fill)
		}
	}
	if len(derived) > 0 || t.Filter != "" {
		b.derivation = newDerivation(t, derived)
	}
	for place, column := range t.Source.Columns {
		if slices.Contains(t.Hidden, column.Attnum) && (b.derivation == nil || !slices.Contains(b.derivation.inputs, place)) {
			b.unused = append(b.unused, place)
		}
	}
	return b
}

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
func (b *binding) widen(r *row, c *modes.Change, oldBuffer, newBuffer *[][]byte) bool {
	oldFits, newFits := true, true
	if r.hasOld = c.Op == event.Delete || c.Op == event.Update && (c.Old != nil || c.OldWhole); r.hasOld {
		r.old, oldFits = b.arrange(c.Old, oldBuffer)
	}
	if c.Op != event.Delete {
		r.new, newFits = b.arrange(c.New, newBuffer)
	}
	return b.fits && oldFits && newFits
}

func (b *binding) arrange(values [][]byte, buffer *[][]byte) ([][]byte, bool) {
	if len(b.places) == 0 && b.relation.Names == nil {
		values = nil // the text of a row without columns reads as one NULL
	}
	if len(values) > len(b.places) || b.relation.Names != nil && len(values) != len(b.relation.Names) {
		return nil, false
	}
	if b.inOrder && len(values) == len(b.places) {
		return values, true
	}
	*buffer = append((*buffer)[:0], b.fill...)
	for i, value := range values {
		(*buffer)[b.places[i]] = value
	}
	return *buffer, true
}

// fillUnchanged supplies the large values that a change left out, from its old
// row or else from the index's image, and reports whether it could.
func (a *Applier) fillUnchanged(r *row, c *modes.Change) (filled bool, err error) {
	t, imaged := r.table, false
	var missing []int
	for _, i := range c.Unchanged {
		if place := r.places[i]; r.hasOld && r.old[place] != nil {
			r.new[place] = r.old[place]
		} else {
			missing = append(missing, place)
		}
	}
	for _, place := range missing {
		at := slices.Index(t.View.Positions, place)
		if r.derivation != nil && slices.Contains(r.derivation.inputs, place) && (at < 0 || t.Shape().Columns[at].Mask != "") {
			return false, nil
		}
		if at < 0 || slices.Contains(t.Hidden, t.Source.Columns[place].Attnum) {
			continue
		}
		if !imaged {
			if imaged, err = a.loadImage(r); !imaged {
				return false, err
			}
		}
		if value := a.image[at]; t.Shape().Columns[at].Mask == "" {
			r.new[place] = value
		} else if r.masked == nil {
			r.masked = map[int][]byte{at: value}
		} else {
			r.masked[at] = value
		}
	}
	return true, nil
}

func (a *Applier) loadImage(r *row) (ok bool, err error) {
	if a.backlog.touches(r) {
		if err := a.Flush(); err != nil {
			return false, err
		}
	}
	t := r.table
	t.Rows.Fill(&a.old, t.View.Project(&a.projected, r.keyed()))
	was, err := t.Rows.Lookup(a.old.Key)
	if err != nil {
		return false, err
	}
	image, ok, err := t.Rows.Image(a.old.Key, was)
	a.image = slices.Clone(image).Values(a.image[:0])
	return ok, err
}

// keyed returns the values that hold the key which the row had before the change.
func (r *row) keyed() [][]byte {
	if r.hasOld {
		return r.old
	}
	return r.new
}
