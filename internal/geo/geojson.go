package geo

import (
	"math"
	"strconv"
)

// FitsGeoJSON reports whether ST_GeomFromGeoJSON would read g back exactly.
func (g *Geometry) FitsGeoJSON() bool {
	if g.HasM || g.HasZ && len(g.Vertices) == 0 {
		return false
	}
	return g.kindsFit() && g.Finite()
}

var memberKinds = [...]Kind{Polygon: LineString, MultiPoint: Point, MultiLineString: LineString, MultiPolygon: Polygon}

func (p *Part) kindsFit() bool {
	if p.Kind > Collection {
		return false
	}
	for i := range p.Members {
		member := &p.Members[i]
		// Outside a collection, members are bare arrays: their type is implied,
		// and readers drop or refuse an empty one.
		allowed := p.Kind == Collection || member.Kind == memberKinds[p.Kind] && len(member.Vertices) > 0
		if !allowed || !member.kindsFit() {
			return false
		}
	}
	return true
}

// Finite reports whether no coordinate is NaN or infinite.
func (g *Geometry) Finite() bool {
	for _, v := range g.Vertices {
		// Zero times NaN or infinity is NaN.
		if math.IsNaN(v.X*0 + v.Y*0 + v.Z*0) {
			return false
		}
	}
	return true
}

// AppendGeoJSON appends g, which must fit GeoJSON. crs is the name of its
// reference system as a JSON string, or empty for none.
func (g *Geometry) AppendGeoJSON(dst, crs []byte) []byte {
	return g.appendObject(dst, &g.Part, crs)
}

func (g *Geometry) appendObject(dst []byte, part *Part, crs []byte) []byte {
	dst = append(append(append(dst, `{"type":"`...), part.Kind.String()...), '"')
	if len(crs) > 0 {
		dst = append(append(append(dst, `,"crs":{"type":"name","properties":{"name":`...), crs...), "}}"...)
	}
	if part.Kind == Collection {
		dst = append(dst, `,"geometries":`...)
	} else {
		dst = append(dst, `,"coordinates":`...)
	}
	return append(g.appendContent(dst, part), '}')
}

func (g *Geometry) appendContent(dst []byte, part *Part) []byte {
	if part.Kind == Point && len(part.Vertices) > 0 {
		return g.appendPosition(dst, part.Vertices[0])
	}
	dst = append(dst, '[')
	if part.Kind == LineString {
		for i, v := range part.Vertices {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = g.appendPosition(dst, v)
		}
	}
	for i := range part.Members {
		if i > 0 {
			dst = append(dst, ',')
		}
		if part.Kind == Collection {
			dst = g.appendObject(dst, &part.Members[i], nil)
		} else {
			dst = g.appendContent(dst, &part.Members[i])
		}
	}
	return append(dst, ']')
}

func (g *Geometry) appendPosition(dst []byte, v Vertex) []byte {
	dst = AppendNumber(append(dst, '['), v.X)
	dst = AppendNumber(append(dst, ','), v.Y)
	if g.HasZ {
		dst = AppendNumber(append(dst, ','), v.Z)
	}
	return append(dst, ']')
}

// AppendNumber appends the shortest JSON number that reads back as the finite
// f, even in a reader that takes digits without a point for an integer.
func AppendNumber(dst []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case f == 0 && math.Signbit(f):
		return append(dst, "-0.0"...)
	case size >= 1e15 || size < 1e-7 && f != 0:
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}
