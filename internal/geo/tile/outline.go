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
	// and in the end on the unit square. They are one slice unless the SRID is foreign.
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

// outlineOf uses g as a buffer.
func outlineOf(g *geo.Geometry, hexEWKB []byte, spherical bool) *outline {
	if g.Parse(hexEWKB) != nil {
		return &outline{unplaced: true}
	}
	o := &outline{srid: g.SRID, spherical: spherical}
	// The more arcs a geometry has, the fewer pieces each gets.
	pieces := 1 << 17 / max(len(g.Vertices), 1)
	o.addPart(g.Part, 0, min(max(pieces, 16), 256))
	return o
}

// outlineOfExtent returns a rectangle over all that the extent's geometries touched.
func outlineOfExtent(extent event.Extent, spherical bool) *outline {
	box := extent.Box
	if spherical {
		// The box is around the vertices. Between them a great circle bends to
		// the pole, and past half the globe it takes the other way round.
		halfWidth := radians(box[2]-box[0]) / 2
		poleward := func(lat float64) float64 { return degrees(math.Atan(math.Tan(radians(lat)) / math.Cos(halfWidth))) }
		box[1] = min(box[1], poleward(box[1]))
		box[3] = max(box[3], poleward(box[3]))
		if halfWidth >= math.Pi/2 {
			box = event.Box{-180, -90, 180, 90}
		}
	}
	ring := geo.Ring(box, 1)
	return &outline{srid: extent.SRID, source: ring, paths: []path{{to: len(ring), polygon: 1}}}
}

// addPart adds a part's paths, with each arc cut into pieces. polygon is as in a path.
func (o *outline) addPart(part geo.Part, polygon, pieces int) {
	switch part.Kind {
	case geo.Point, geo.LineString, geo.CircularString, geo.CompoundCurve:
		o.addPath(part, polygon, pieces)
		return
	case geo.Polygon, geo.Triangle, geo.CurvePolygon:
		polygon = len(o.paths) + 1
	}
	for _, member := range part.Members {
		o.addPart(member, polygon, pieces)
	}
}

func (o *outline) addPath(part geo.Part, polygon, pieces int) {
	if len(part.Vertices) == 0 {
		return
	}
	from := len(o.source)
	o.addVertices(part, pieces)
	if polygon != 0 && o.source[from] != o.source[len(o.source)-1] {
		o.source = append(o.source, o.source[from])
	}
	o.paths = append(o.paths, path{from: from, to: len(o.source), polygon: polygon})
}

func (o *outline) addVertices(part geo.Part, pieces int) {
	if part.Kind == geo.CompoundCurve {
		for _, member := range part.Members {
			o.addVertices(member, pieces)
		}
		return
	}
	vertices := part.Vertices
	for ; part.Kind == geo.CircularString && len(vertices) >= 3; vertices = vertices[2:] {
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
