package tables

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"slices"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/reconcile"
)

// Redacted stands for every value of a redacted column, NULL too.
const Redacted = "REDACTED"

// View is how a table's events come from its columns on the source.
type View struct {
	// Source reads rows for a poll.
	Source reconcile.Source
	// Positions holds, for each of the shape's columns, its place among the source's.
	Positions []int

	shape *event.Shape
	// whole says that the shape has all of the source's columns, unmasked.
	whole bool
	mac   hash.Hash
	// checked are the columns whose types DDL can alter.
	checked []checkedColumn
}

type checkedColumn struct {
	position int
	valid    validator
}

func newView(d *Definition, shape *event.Shape, maskKey string) *View {
	v := &View{shape: shape, mac: newMAC(maskKey), whole: len(shape.Columns) == len(d.Source.Columns)}
	v.Source = reconcile.Source{From: d.Source.From(), Filter: d.Filter, Columns: []string{}, Leaves: d.Source.LeafOIDs()}
	v.Source.Heap = !slices.ContainsFunc(d.Source.Leaves, func(l catalog.Leaf) bool { return l.AccessMethod != "heap" })
	position := 0
	for _, column := range shape.Columns {
		for d.Source.Columns[position].Attnum != column.Attnum {
			position++
		}
		expression := pg.Ident(column.Name)
		if column.Mask == string(catalog.Redact) {
			expression = "null::text"
		}
		if column.Mask != "" {
			v.Source.Mask = v.mask
			v.whole = false
		}
		if valid := validatorFor(d.Source.Columns[position].Type); valid != nil {
			v.checked = append(v.checked, checkedColumn{len(v.Positions), valid})
			v.Source.Fits = v.selectedFit
		}
		v.Positions = append(v.Positions, position)
		v.Source.Columns = append(v.Source.Columns, expression)
	}
	return v
}

// Fits reports whether a row, given as all of the source's values, is valid under
// the types that the shape has.
func (v *View) Fits(values [][]byte) bool {
	return !slices.ContainsFunc(v.checked, func(c checkedColumn) bool { return !c.valid.accepts(values[v.Positions[c.position]]) })
}

// selectedFit is Fits for the values that Source selects.
func (v *View) selectedFit(values [][]byte) bool {
	return !slices.ContainsFunc(v.checked, func(c checkedColumn) bool { return !c.valid.accepts(values[c.position]) })
}

func (v *View) mask(position int, value []byte) []byte {
	return mask(catalog.Treatment(v.shape.Columns[position].Mask), v.mac, value)
}

func newMAC(maskKey string) hash.Hash { return hmac.New(sha256.New, []byte(maskKey)) }

// MaskKeyFingerprint tells one mask key from another, without giving it away.
func MaskKeyFingerprint(maskKey string) string {
	return hex.EncodeToString(mask(catalog.Hash, newMAC(maskKey), []byte("pgwake")))[:8]
}

func mask(treatment catalog.Treatment, mac hash.Hash, value []byte) []byte {
	switch {
	case treatment == catalog.Redact:
		return []byte(Redacted)
	case treatment == catalog.Hash && value != nil:
		mac.Reset()
		mac.Write(value)
		return hex.AppendEncode(nil, mac.Sum(nil))
	}
	return value
}

// Project returns the shape's values given all of the source's. It may use buffer.
func (v *View) Project(buffer *[][]byte, values [][]byte) [][]byte {
	if v.whole {
		return values
	}
	*buffer = (*buffer)[:0]
	for i, position := range v.Positions {
		*buffer = append(*buffer, v.mask(i, values[position]))
	}
	return *buffer
}
