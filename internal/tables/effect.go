package tables

import (
	"cmp"
	"slices"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/event"
)

// effect is what a change of definition asks of the stream. The zero effect
// lets the feed go on: its earlier rows can still be read by position.
type effect struct {
	// fold is why the feed's pending changes cannot be read for certain, or
	// why they are not all that changed.
	fold string
	owed Owed
	// afresh says that sinks cannot match the rows that they have to the new ones.
	afresh bool
	// moved says that rows are on other pages.
	moved bool
}

func (e *effect) doubt(why string) { e.fold = cmp.Or(e.fold, why) }

// resend asks for a full comparison: values may differ in rows that no transaction touched.
func (e *effect) resend(why string) {
	e.doubt(why)
	e.owed.Full = true
}

func (r *revision) sameLeaves() bool {
	return slices.EqualFunc(r.old.Source.Leaves, r.next.Source.Leaves, func(a, b catalog.Leaf) bool { return a.OID == b.OID && a.Link == b.Link })
}

// rewritten reports whether any leaf has new storage. That alone is only a
// TRUNCATE, which the feed reports, or a VACUUM FULL, which changes nothing.
func (r *revision) rewritten() bool {
	filenodes := map[uint32]uint32{}
	for _, leaf := range r.old.Source.Leaves {
		filenodes[leaf.OID] = leaf.Filenode
	}
	return !r.same || slices.ContainsFunc(r.next.Source.Leaves, func(l catalog.Leaf) bool {
		was, known := filenodes[l.OID]
		return known && was != l.Filenode
	})
}

// adopted reports whether the old definition is a replica's account, which
// cannot tell whether the table was rewritten since.
func (r *revision) adopted() bool { return r.old.Source.Kind == "" }

func (r *revision) compareColumns(was, now *catalog.Column, before, column *event.Column) {
	if r.adopted() && before.Mask != "" && before.Mask == column.Mask {
		return // a replica knows only the masked values, which are all compared anyway
	}
	changed := r.compareWithin(was.Type, now.Type)
	switch retyped := was.TypeOID != now.TypeOID && r.same || was.SQL != now.SQL && (was.TypeOID != now.TypeOID || r.rewritten()); {
	case before.Mask != column.Mask || column.Mask == string(catalog.Hash) && r.old.MaskKey != r.next.MaskKey:
		changed = voided
		r.doubt("the mask of column " + now.Name + " changed")
	case retyped && widens(was.Type, now.Type):
		r.doubt("column " + now.Name + " changed its type")
	case retyped && (r.rewritten() || r.adopted() && !bothText(was.Type, now.Type)):
		changed = voided
	case retyped && !bothText(was.Type, now.Type):
		changed = max(changed, respelled)
	case retyped || was.Version != now.Version && r.rewritten() || was.Generated != now.Generated && !now.Virtual:
		r.doubt("column " + now.Name + " was altered")
	}
	if was.Generated != now.Generated && now.Virtual {
		changed = max(changed, respelled)
	}
	if r.ByName && was.Name != now.Name || !was.NotNull && now.NotNull {
		r.doubt("column " + now.Name + " was altered")
	}
	if changed == voided {
		column.Epoch, column.Fill = column.Epoch+1, nil
	}
	if changed == revised {
		column.Revision++
	}
	if changed != kept {
		r.resend("the values of column " + now.Name + " changed with its type")
		r.afresh = r.afresh || len(r.next.Source.Key) == 0 || slices.Contains(r.next.Source.Key, now.Attnum)
	}
}

// compareWithin finds what has changed inside a column's type.
func (r *revision) compareWithin(was, now *event.Type) typeChange {
	oneDatabase := r.oldShape.Source == r.Source
	changed := compareTypes(was, now, oneDatabase)
	if !oneDatabase {
		return changed
	}
	for enum := range was.Within() {
		present := r.enums[enum.OID]
		if present == nil {
			continue
		}
		relabelled := compareLabels(enum.Labels, present.Labels, true) != kept
		// While it is resending, the index has text from before an earlier rename, which
		// any label may now have taken. And a replica renames the labels in this table's
		// rows too, if the table has left the enum to others.
		if r.resending && !slices.Equal(enum.Labels, present.Labels) || relabelled && changed == kept {
			changed = max(changed, revised)
		}
	}
	if versions := r.old.Source.LabelVersions; versions != nil && labelsMayHaveTraded(now, versions, r.next.Source.LabelVersions) {
		r.owed.Audit = "enum labels traded names before the changes that used them were read"
	}
	return changed
}

func (r *revision) compareTables() {
	was, now := r.old.Source, r.next.Source
	r.moved = r.rewritten() || !r.sameLeaves()
	keyIDs := func(s *event.Shape) (ids []int) {
		for _, position := range s.Key {
			ids = append(ids, s.Columns[position].ID)
		}
		return ids
	}
	if !slices.Equal(keyIDs(r.oldShape), keyIDs(r.shape)) {
		r.doubt("its key changed")
		r.afresh = true
	}
	if !r.same {
		r.resend("another table took its name")
	}
	if r.old.Filter != r.next.Filter {
		r.resend("its row filter changed")
	} else if r.filterInputsChanged() {
		r.resend("a column that its row filter uses was changed")
	}
	for _, column := range r.oldShape.Columns {
		if r.shape.Position(column.ID) < 0 {
			r.doubt("column " + column.Name + " was dropped or excluded")
			r.owed.Rehash, r.afresh = true, r.afresh || len(r.shape.Key) == 0
		}
	}
	// Earlier rows can be read by position only if columns were just appended.
	if grown := len(now.Columns) - len(was.Columns); grown != now.Attributes-was.Attributes ||
		r.ByName && (grown != 0 || was.Ident() != now.Ident()) {
		r.doubt("its columns or name changed")
	}
	if !r.sameLeaves() {
		r.doubt("its partitions changed")
	}
	leaves := map[uint32]*catalog.Leaf{}
	for i := range was.Leaves {
		leaves[was.Leaves[i].OID] = &was.Leaves[i]
	}
	for _, leaf := range now.Leaves {
		if before := leaves[leaf.OID]; before == nil || before.Link != leaf.Link {
			r.owed.Leaves = append(r.owed.Leaves, leaf.OID)
		} else if before.Inherits != leaf.Inherits || r.ByName && before.Ident() != leaf.Ident() {
			r.doubt("its inheritance or a partition's name changed")
		}
	}
	if r.ByStatement && r.fold == "" && r.mayHaveHadParent() {
		r.owed.Check = "it had a parent for a while, and writes through that got past its triggers"
	}
	if r.shape.Before && !r.oldShape.Before {
		r.owed.Check = "rows differed when their images were first stored"
	}
}

// filterInputsChanged reports whether DDL may have moved rows into or out of the
// filter. The columns that it uses need not be sent, so no other check covers them.
func (r *revision) filterInputsChanged() bool {
	if r.adopted() {
		return false // every row is compared anyway
	}
	return !slices.EqualFunc(r.old.FilterInputs(), r.next.FilterInputs(), func(a, b int16) bool {
		was, now := r.old.Source.Column(a), r.next.Source.Column(b)
		altered := was.SQL != now.SQL || was.Collation != now.Collation || was.Generated != now.Generated || was.Version != now.Version && r.rewritten()
		return a == b && was.Name == now.Name && !altered && compareTypes(was.Type, now.Type, true) == kept
	})
}

// mayHaveHadParent reports whether a column was altered in no way that shows,
// which is the only trace of a parent that came and went.
func (r *revision) mayHaveHadParent() bool {
	return !slices.ContainsFunc(r.next.Source.Leaves, func(l catalog.Leaf) bool { return l.Inherits }) &&
		slices.ContainsFunc(r.next.Source.Columns, func(now catalog.Column) bool {
			was := r.former(&now)
			return was != nil && was.Version != now.Version && was.Name == now.Name
		})
}
