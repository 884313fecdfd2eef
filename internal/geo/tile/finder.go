package tile

import (
	"bytes"
	"context"
	"slices"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/geo"
	"github.com/pgwake/pgwake/internal/geo/postgis"
)

// window is how many changes are worked on at once. It bounds memory, and is
// the size of a batch for PostGIS.
const window = 256

// keptVertices is the largest buffer that an outline keeps for the next window.
const keptVertices = 1024

// Finder finds the tiles that records dirty. It serves one goroutine.
type Finder struct {
	postgis  *postgis.Client
	scanner  scanner
	geometry geo.Geometry
	changes  []change
	outlines []outline
}

// change is one column of one record. from and to delimit its outlines.
type change struct {
	record   *event.Record
	column   int
	from, to int
}

// Visit takes the cover of one column of a record, and borrows its tiles.
type Visit func(record *event.Record, column int, cover Cover) error

// NewFinder returns a finder that uses client for SRIDs other than 4326 and 3857.
func NewFinder(grid Grid, client *postgis.Client) *Finder {
	return &Finder{postgis: client, scanner: scanner{grid: grid, found: map[cell]struct{}{}}}
}

// Each visits every geometry column of every record, in order. The cover is
// that of the old shape and the new, or of all that a truncate or drop removed.
func (f *Finder) Each(ctx context.Context, records []event.Record, visit Visit) error {
	f.changes, f.outlines = f.changes[:0], f.outlines[:0]
	for i := range records {
		for column := range records[i].Shape.Columns {
			if t := records[i].Shape.Columns[column].Type; t.IsGeometry() {
				f.add(&records[i], column, t.Underlying().Name == "geography")
			}
		}
		if len(f.changes) >= window || i == len(records)-1 {
			if err := f.finish(ctx, visit); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *Finder) add(record *event.Record, column int, spherical bool) {
	from := len(f.outlines)
	before, after := record.Change(column)
	if after != nil {
		f.next().setGeometry(&f.geometry, after, spherical)
	}
	if before != nil && !bytes.Equal(before, after) {
		f.next().setGeometry(&f.geometry, before, spherical)
	}
	for _, extent := range record.Extents(column) {
		f.next().setExtent(extent, spherical)
	}
	if !record.HasBefore && (record.Op == event.Update || record.Op == event.Delete) {
		// The old shape could have been anywhere.
		*f.next() = outline{unplaced: true}
	}
	f.changes = append(f.changes, change{record, column, from, len(f.outlines)})
}

// next returns one more outline. It has the buffers of an earlier one, as allocating
// them would slow BenchmarkFinder by a quarter.
func (f *Finder) next() *outline {
	f.outlines = slices.Grow(f.outlines, 1)[:len(f.outlines)+1]
	return &f.outlines[len(f.outlines)-1]
}

// finish visits the changes that were added, and forgets them.
func (f *Finder) finish(ctx context.Context, visit Visit) error {
	// How long an edge is can be told only in degrees, so shapes are placed,
	// cut, and placed again if they were cut.
	if err := f.place(ctx, func(o *outline) bool { return len(o.source) > 0 }); err != nil {
		return err
	}
	if err := f.place(ctx, func(o *outline) bool { return o.srid != sridMercator && o.cutEdges() }); err != nil {
		return err
	}
	for i := range f.outlines {
		if o := &f.outlines[i]; !o.unplaced {
			o.toSquare()
		}
	}
	for _, c := range f.changes {
		if err := visit(c.record, c.column, f.scanner.cover(f.outlines[c.from:c.to])); err != nil {
			return err
		}
	}
	for i := range f.outlines {
		if cap(f.outlines[i].source) > keptVertices {
			f.outlines[i] = outline{}
		}
	}
	f.changes, f.outlines = f.changes[:0], f.outlines[:0]
	return nil
}

// place sets placed from source in the outlines that want it.
func (f *Finder) place(ctx context.Context, wants func(*outline) bool) error {
	var asked []*outline
	var lines [][]byte
	for i := range f.outlines {
		switch o := &f.outlines[i]; {
		case o.unplaced || !wants(o):
		case o.srid == 0:
			o.unplaced = true
		case o.foreign():
			// One more vertex makes even a point a valid line.
			lines = append(lines, geo.AppendLine(nil, o.srid, append(o.source, o.source[0])))
			asked = append(asked, o)
		default:
			o.placed = append(o.placed[:0], o.source...)
		}
	}
	results, err := f.postgis.Transform(ctx, lines, sridDegrees)
	if err != nil {
		return err
	}
	for i, o := range asked {
		o.unplaced = f.geometry.Parse(results[i]) != nil
		if !o.unplaced {
			o.placed = append(o.placed[:0], f.geometry.Vertices[:len(o.source)]...)
		}
	}
	return nil
}
