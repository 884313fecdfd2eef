package tile

import (
	"math"

	"github.com/paulmach/orb"

	"github.com/pgwake/pgwake/internal/geo"
)

const (
	sridDegrees  = 4326
	sridMercator = 3857
	// mercatorWidth is the equator's length in Web Mercator's metres.
	mercatorWidth = 2 * math.Pi * orb.EarthRadius

	// Edges are cut into about usualPieces in all, each from shortestPiece to
	// longestPiece degrees long. A shape that needs more than maxPieces is left unplaced.
	usualPieces   = 4096
	maxPieces     = 1 << 18
	shortestPiece = 0.01
	longestPiece  = 1.0

	// maxTurns is how many times round the globe a longitude may be.
	maxTurns = 8
	// nearPole stands in for the pole, which Mercator puts at infinity.
	nearPole = 89.9999
)

func radians(deg float64) float64 { return deg * math.Pi / 180 }
func degrees(rad float64) float64 { return rad * 180 / math.Pi }

// foreign reports whether only PostGIS can turn the vertices into degrees.
func (o *outline) foreign() bool { return o.srid != sridDegrees && o.srid != sridMercator }

// wraps reports whether an edge takes the short way across the antimeridian.
// One of a geometry in degrees or Mercator does not: it lies in a plane.
func (o *outline) wraps() bool { return o.spherical || o.foreign() }

// cutEdges adds vertices to source along the edges that are long in placed, and
// reports whether there were any.
func (o *outline) cutEdges() bool {
	length := func(i int) float64 { return math.Hypot(o.placed[i].X-o.placed[i-1].X, o.placed[i].Y-o.placed[i-1].Y) }
	total, longest := 0.0, 0.0
	for _, p := range o.paths {
		for i := p.from + 1; i < p.to; i++ {
			edge := length(i)
			total += edge
			longest = max(longest, edge)
		}
	}
	step := min(max(total/usualPieces, shortestPiece), longestPiece)
	if placeable := total/step <= float64(maxPieces+len(o.source)); !placeable {
		o.unplaced = true
	}
	if o.unplaced || longest <= step {
		return false
	}
	between := geo.Between
	if o.spherical {
		between = alongGreatCircle
	}
	var cut []geo.Vertex
	for n, p := range o.paths {
		o.paths[n].from = len(cut)
		for i := p.from; i < p.to; i++ {
			if i > p.from {
				for piece, pieces := 1.0, math.Ceil(length(i)/step); piece < pieces; piece++ {
					cut = append(cut, between(o.source[i-1], o.source[i], piece/pieces))
					o.inserted = append(o.inserted, true)
				}
			}
			cut = append(cut, o.source[i])
			o.inserted = append(o.inserted, false)
		}
		o.paths[n].to = len(cut)
	}
	o.source = cut
	return true
}

func alongGreatCircle(a, b geo.Vertex, fraction float64) geo.Vertex {
	u, v := unitVector(a), unitVector(b)
	angle := 2 * math.Asin(min(1, math.Hypot(math.Hypot(u.X-v.X, u.Y-v.Y), u.Z-v.Z)/2))
	if angle < 1e-12 {
		return a
	}
	p, q := math.Sin((1-fraction)*angle), math.Sin(fraction*angle)
	x, y, z := p*u.X+q*v.X, p*u.Y+q*v.Y, p*u.Z+q*v.Z
	return geo.Vertex{X: degrees(math.Atan2(y, x)), Y: degrees(math.Atan2(z, math.Hypot(x, y)))}
}

func unitVector(v geo.Vertex) geo.Vertex {
	sinLon, cosLon := math.Sincos(radians(v.X))
	sinLat, cosLat := math.Sincos(radians(v.Y))
	return geo.Vertex{X: cosLat * cosLon, Y: cosLat * sinLon, Z: sinLat}
}

// toSquare moves placed to the square whose corner 0,0 is the map's north-west.
// x runs on past the square's sides, so that no path jumps. It reports false if
// a vertex is far off the map, or not a number.
func (o *outline) toSquare() bool {
	o.bound = orb.MultiPoint{}.Bound() // empty
	for _, p := range o.paths {
		for i := p.from; i < p.to; i++ {
			v := &o.placed[i]
			if o.srid == sridMercator {
				v.X, v.Y = 0.5+v.X/mercatorWidth, 0.5-v.Y/mercatorWidth
			} else {
				v.X, v.Y = 0.5+v.X/360, mercatorY(v.Y)
			}
			if sane := math.Abs(v.X) <= maxTurns && math.Abs(v.Y) <= maxTurns; !sane {
				return false
			}
			if o.wraps() && i > p.from {
				v.X -= math.Round(v.X - o.placed[i-1].X)
			}
			o.bound = o.bound.Extend(orb.Point{v.X, v.Y})
		}
	}
	return true
}

// mercatorY goes on past the map's edge at 85°, where orb's projections stop. Stopping
// there would bend an edge that leaves the map, and so miss tiles.
func mercatorY(lat float64) float64 {
	return 0.5 - math.Asinh(math.Tan(radians(max(-nearPole, min(lat, nearPole)))))/(2*math.Pi)
}

// enclosedPole returns the y of the pole that a ring goes round, if it does.
// That is the pole on the ring's smaller side.
func enclosedPole(ring []geo.Vertex) (y float64, ok bool) {
	turn := ring[len(ring)-1].X - ring[0].X
	if math.Abs(turn) < 0.5 {
		return 0, false
	}
	northness := 0.0
	for i := 1; i < len(ring); i++ {
		sinLat := math.Tanh(2 * math.Pi * (0.5 - ring[i].Y))
		northness += sinLat * (ring[i].X - ring[i-1].X) / turn
	}
	return mercatorY(math.Copysign(90, northness)), true
}
