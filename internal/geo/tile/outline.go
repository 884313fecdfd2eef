package tile

import (
	"math"

	"github.com/paulmach/orb"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/geo"
)

// outline is a geometry reduced to points, lines and rings.
type outline struct {
	srid int32
	// spherical says that edges follow great circles.
	spherical bool
	// unplaced says that the shape cannot be placed on the map.
	unplaced bool

	paths []path
	// source is in the shape's SRID. placed has the same vertices in degrees,
	// and in the end on the unit square.
	source, placed []geo.Vertex
	// bound is around placed, on the unit square.
	bound orb.Bound
	// arcError bounds how far the pieces of arcs stray, relative to the shape's size.
	arcError float64
	// inserted marks the vertices that were added to cut long edges, if any were.
	inserted []bool
}

// path is a run of vertices: a point, a line, or a ring of a polygon.
type path struct {
	from, to int
	// polygon is the same for the rings of one polygon, and zero for others.
	polygon int
}

func (o *outline) reset(srid int32, spherical bool) {
	*o = outline{srid: srid, spherical: spherical, paths: o.paths[:0], source: o.source[:0], placed: o.placed[:0]}
}

func (o *outline) setGeometry(g *geo.Geometry, hexEWKB []byte, spherical bool) {
	err := g.Parse(hexEWKB)
	o.reset(g.SRID, spherical)
	o.unplaced = err != nil
	if err == nil {
		o.addPart(g, 0)
	}
}

// setExtent makes o a rectangle over all that the extent's geometries touched.
func (o *outline) setExtent(extent event.Extent, spherical bool) {
	o.reset(extent.SRID, false)
	bound := extent.Box.Bound()
	if spherical {
		// The box is around the vertices. Between them a great circle bends to
		// the pole, and past half the globe it takes the other way round.
		halfWidth := radians(bound.Right()-bound.Left()) / 2
		poleward := func(lat float64) float64 { return degrees(math.Atan(math.Tan(radians(lat)) / math.Cos(halfWidth))) }
		bound.Min[1] = min(bound.Bottom(), poleward(bound.Bottom()))
		bound.Max[1] = max(bound.Top(), poleward(bound.Top()))
		if halfWidth >= math.Pi/2 {
			bound = event.Box{-180, -90, 180, 90}.Bound()
		}
	}
	o.source = append(o.source, geo.Ring(bound, 1)...)
	o.paths = append(o.paths, path{to: len(o.source), polygon: 1})
}

func (o *outline) addPart(g *geo.Geometry, at int) {
	part := g.Parts[at]
	switch part.Kind {
	case geo.Point, geo.LineString, geo.CircularString, geo.CompoundCurve:
		o.addPath(g, at, 0)
	case geo.Polygon, geo.Triangle, geo.CurvePolygon:
		for ring := at + 1; ring < part.End; ring = g.Parts[ring].End {
			o.addPath(g, ring, at+1)
		}
	default:
		for member := at + 1; member < part.End; member = g.Parts[member].End {
			o.addPart(g, member)
		}
	}
}

func (o *outline) addPath(g *geo.Geometry, at, polygon int) {
	from := len(o.source)
	for _, part := range g.Parts[at:g.Parts[at].End] {
		switch part.Kind {
		case geo.Point, geo.LineString:
			o.source = append(o.source, g.Path(part)...)
		case geo.CircularString:
			// The more arcs a geometry has, the fewer pieces each gets.
			pieces := 1 << 17 / max(len(g.Vertices), 1)
			o.addArcs(g.Path(part), min(max(pieces, 16), 256))
		default:
		}
	}
	if len(o.source) == from {
		return
	}
	if polygon != 0 && o.source[from] != o.source[len(o.source)-1] {
		o.source = append(o.source, o.source[from])
	}
	o.paths = append(o.paths, path{from: from, to: len(o.source), polygon: polygon})
}

func (o *outline) addArcs(vertices []geo.Vertex, pieces int) {
	for ; len(vertices) >= 3; vertices = vertices[2:] {
		arc, curved := geo.ArcThrough(vertices[0], vertices[1], vertices[2])
		if !curved {
			o.source = append(o.source, vertices[:2]...)
			continue
		}
		o.arcError = 2.5 / float64(pieces*pieces)
		for piece := range pieces {
			o.source = append(o.source, arc.At(float64(piece)/float64(pieces)))
		}
	}
	o.source = append(o.source, vertices...)
}
