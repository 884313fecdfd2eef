package geo

import "math"

// Bounds returns a geometry's SRID and its box as minx, miny, maxx, maxy. ok is
// false if the geometry is empty or the text is not one. The box is finite.
func Bounds(hexEWKB []byte) (srid int32, box [4]float64, ok bool) {
	var g Geometry
	if g.Parse(hexEWKB) != nil {
		return 0, box, false
	}
	box, ok = g.Bounds()
	return g.SRID, box, ok
}

// Bounds returns the box around g, with the bulge of its arcs. It leaves out
// vertices that are NaN and takes infinity for the largest finite number.
func (g *Geometry) Bounds() (box [4]float64, ok bool) {
	box = [4]float64{math.Inf(1), math.Inf(1), math.Inf(-1), math.Inf(-1)}
	for _, v := range g.Vertices {
		extend(&box, v)
	}
	if box[0] > box[2] {
		return [4]float64{}, false
	}
	g.extendByArcs(&box)
	for i, edge := range box {
		box[i] = max(-math.MaxFloat64, min(edge, math.MaxFloat64))
	}
	return box, true
}

func (p *Part) extendByArcs(box *[4]float64) {
	for path := p.Vertices; p.Kind == CircularString && len(path) >= 3; path = path[2:] {
		if arc, curved := ArcThrough(path[0], path[1], path[2]); curved {
			arc.extend(box)
		}
	}
	for i := range p.Members {
		p.Members[i].extendByArcs(box)
	}
}

// Union returns the box around two boxes. Unlike orb.Bound's, it puts -0 below 0,
// so the text of a box does not depend on the order of the vertices.
func Union(a, b [4]float64) [4]float64 {
	return [4]float64{min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])}
}

// Ring returns the closed outline of a box, with each side cut into pieces.
func Ring(box [4]float64, pieces int) (ring []Vertex) {
	corners := [...]Vertex{{X: box[0], Y: box[1]}, {X: box[2], Y: box[1]}, {X: box[2], Y: box[3]}, {X: box[0], Y: box[3]}}
	for i, corner := range corners {
		for piece := range pieces {
			ring = append(ring, Between(corner, corners[(i+1)%4], float64(piece)/float64(pieces)))
		}
	}
	return append(ring, corners[0])
}

// Between returns the position a fraction of the way from a to b, in the plane.
func Between(a, b Vertex, fraction float64) Vertex {
	return Vertex{X: a.X + fraction*(b.X-a.X), Y: a.Y + fraction*(b.Y-a.Y)}
}

func extend(box *[4]float64, v Vertex) {
	if !math.IsNaN(v.X) && !math.IsNaN(v.Y) {
		*box = Union(*box, [4]float64{v.X, v.Y, v.X, v.Y})
	}
}

// Arc is a piece of a circle. Angles are in radians, anticlockwise.
type Arc struct {
	Center       Vertex
	Radius       float64
	Start, Sweep float64
}

// ArcThrough returns the arc from a through b to c, which is a whole circle if
// c is a. curved is false if the three lie on a line.
func ArcThrough(a, b, c Vertex) (arc Arc, curved bool) {
	// Everything is relative to a. x and y are the centre.
	bx, by := b.X-a.X, b.Y-a.Y
	cx, cy := c.X-a.X, c.Y-a.Y
	b2, c2 := bx*bx+by*by, cx*cx+cy*cy
	turn := 2 * (bx*cy - by*cx)
	x, y := bx/2, by/2
	if c2 != 0 {
		// Nearer to a line than this, rounding outweighs the bulge.
		if math.Abs(turn) <= 1e-9*max(b2, c2) {
			return arc, false
		}
		x, y = (cy*b2-by*c2)/turn, (bx*c2-cx*b2)/turn
	}
	arc = Arc{Center: Vertex{X: a.X + x, Y: a.Y + y}, Radius: math.Hypot(x, y), Start: math.Atan2(-y, -x), Sweep: 2 * math.Pi}
	if c2 != 0 {
		direction := math.Copysign(1, turn)
		arc.Sweep = direction * normalAngle(direction*(math.Atan2(cy-y, cx-x)-arc.Start))
	}
	return arc, arc.Radius > 0 && !math.IsInf(arc.Radius, 0)
}

// At returns the position a fraction of the way along the arc.
func (a Arc) At(fraction float64) Vertex {
	sin, cos := math.Sincos(a.Start + fraction*a.Sweep)
	return Vertex{X: a.Center.X + a.Radius*cos, Y: a.Center.Y + a.Radius*sin}
}

// extend adds the circle's four extremes, where the arc passes them.
func (a Arc) extend(box *[4]float64) {
	for quarter, toward := range [...]Vertex{{X: 1}, {Y: 1}, {X: -1}, {Y: -1}} {
		away := math.Copysign(1, a.Sweep) * (float64(quarter)*math.Pi/2 - a.Start)
		if normalAngle(away) <= math.Abs(a.Sweep) {
			extend(box, Vertex{X: a.Center.X + a.Radius*toward.X, Y: a.Center.Y + a.Radius*toward.Y})
		}
	}
}

// normalAngle brings an angle into [0, 2π).
func normalAngle(angle float64) float64 {
	return angle - 2*math.Pi*math.Floor(angle/(2*math.Pi))
}
