package assemble

import (
	"slices"

	"github.com/pgwake/pgwake/modes"
)

// fillUnchanged supplies the large values that a change left out, from its old
// row or else from the index's image, and reports whether it could.
func (a *Assembler) fillUnchanged(r *row, c *modes.Change) (filled bool, err error) {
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
		if r.derivation.uses(place) && (at < 0 || t.Shape().Columns[at].Mask != "") { // the image has it masked, or not at all
			return false, nil
		}
		if at < 0 || slices.Contains(t.Hidden, t.Source.Columns[place].Attnum) {
			continue
		}
		if !imaged {
			if imaged, err = a.loadImage(r); !imaged {
				return false, err
			}
			r.masked = map[int][]byte{}
		}
		if t.Shape().Columns[at].Mask == "" {
			r.new[place] = a.image[at]
		} else {
			r.masked[at] = a.image[at]
		}
	}
	return true, nil
}

// loadImage sets a.image to the row as it was before the change, and reports whether the index has it.
func (a *Assembler) loadImage(r *row) (ok bool, err error) {
	if a.backlog.touches(r) {
		if err := a.flush(); err != nil {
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
