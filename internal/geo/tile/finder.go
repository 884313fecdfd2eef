package tile

import (
	"bytes"
	"context"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/geo"
	"github.com/pgwake/pgwake/internal/geo/postgis"
)

// window is how many changes are worked on at once. It bounds memory, and is
// the size of a batch for PostGIS.
const window = 256

// Finder finds the tiles that records dirty. It serves one goroutine.
type Finder struct {
	postgis  *postgis.Client
	scanner  scanner
	geometry geo.Geometry
}

// change is one column of one record.
type change struct {
	record   *event.Record
	column   int
	outlines []*outline
}

// Visit takes the cover of one column of a record, and borrows its tiles.
type Visit func(record *event.Record, column int, cover Cover) error

// NewFinder returns a finder that uses client for SRIDs other than 4326 and 3857.
func NewFinder(grid Grid, client *postgis.Client) *Finder {
	return &Finder{postgis: client, scanner: scanner{grid: grid}}
}

// Each visits every geometry column of every record, in order. The cover is
// that of the old shape and the new, or of all that a truncate or drop removed.
func (f *Finder) Each(ctx context.Context, records []event.Record, visit Visit) error {
	var changes []change
	for i := range records {
		record := &records[i]
		for column := range record.Shape.Columns {
			if t := record.Shape.Columns[column].Type; t.IsGeometry() {
				outlines := f.outlinesOf(record, column, t.Underlying().Name == "geography")
				changes = append(changes, change{record, column, outlines})
			}
		}
		if len(changes) >= window || i == len(records)-1 {
			if err := f.visitAll(ctx, changes, visit); err != nil {
				return err
			}
			changes = changes[:0]
		}
	}
	return nil
}

func (f *Finder) outlinesOf(record *event.Record, column int, spherical bool) (outlines []*outline) {
	if !record.HasBefore && (record.Op == event.Update || record.Op == event.Delete) {
		// The old shape could have been anywhere.
		return []*outline{{unplaced: true}}
	}
	before, after := record.Change(column)
	if after != nil {
		outlines = append(outlines, outlineOf(&f.geometry, after, spherical))
	}
	if before != nil && !bytes.Equal(before, after) {
		outlines = append(outlines, outlineOf(&f.geometry, before, spherical))
	}
	for _, extent := range record.Extents(column) {
		outlines = append(outlines, outlineOfExtent(extent, spherical))
	}
	return outlines
}

func (f *Finder) visitAll(ctx context.Context, changes []change, visit Visit) error {
	var outlines []*outline
	for _, c := range changes {
		outlines = append(outlines, c.outlines...)
	}
	// How long an edge is can be told only in degrees, so shapes are placed,
	// cut, and placed again if they were cut.
	if err := f.place(ctx, outlines, func(o *outline) bool { return len(o.source) > 0 }); err != nil {
		return err
	}
	if err := f.place(ctx, outlines, func(o *outline) bool { return o.srid != sridMercator && o.cutEdges() }); err != nil {
		return err
	}
	for _, c := range changes {
		if err := visit(c.record, c.column, f.scanner.cover(c.outlines)); err != nil {
			return err
		}
	}
	return nil
}

// place sets placed from source in the outlines that want it.
func (f *Finder) place(ctx context.Context, outlines []*outline, wants func(*outline) bool) error {
	var asked []*outline
	var lines [][]byte
	for _, o := range outlines {
		switch {
		case o.unplaced || !wants(o):
		case o.srid == 0:
			o.unplaced = true
		case o.foreign():
			// One more vertex makes even a point a valid line.
			lines = append(lines, geo.AppendLine(nil, o.srid, append(o.source, o.source[0])))
			asked = append(asked, o)
		default:
			o.placed = o.source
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
