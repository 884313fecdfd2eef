package geo

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math"
	"slices"
)

// MaxDepth is how deep collections may nest. PostGIS itself reads 200 levels.
const MaxDepth = 256

var errEWKB = errors.New("text is not hex EWKB, or nests too deep")

// Kind is a geometry's type, numbered as in WKB.
type Kind uint8

// The kinds of geometry.
const (
	Point Kind = iota + 1
	LineString
	Polygon
	MultiPoint
	MultiLineString
	MultiPolygon
	Collection
	CircularString
	CompoundCurve
	CurvePolygon
	MultiCurve
	MultiSurface
	_
	_
	PolyhedralSurface
	TIN
	Triangle
)

var kindNames = [...]string{
	Point: "Point", LineString: "LineString", Polygon: "Polygon",
	MultiPoint: "MultiPoint", MultiLineString: "MultiLineString", MultiPolygon: "MultiPolygon",
	Collection: "GeometryCollection", CircularString: "CircularString", CompoundCurve: "CompoundCurve",
	CurvePolygon: "CurvePolygon", MultiCurve: "MultiCurve", MultiSurface: "MultiSurface",
	PolyhedralSurface: "PolyhedralSurface", TIN: "Tin", Triangle: "Triangle",
}

// String returns the name that ST_GeometryType gives, without its prefix.
func (k Kind) String() string { return kindNames[k] }

// The flags of EWKB's type word.
const (
	flagZ    = 1 << 31
	flagM    = 1 << 30
	flagSRID = 1 << 29
)

// Vertex is a position. M is not kept.
type Vertex struct{ X, Y, Z float64 }

// Part is a geometry or a member of one. A polygon's rings are LineString members.
type Part struct {
	Kind Kind
	// Vertices are those of the part and of its members.
	Vertices []Vertex
	Members  []Part
}

// Geometry is a parsed value. It can be used again, and keeps its buffers.
type Geometry struct {
	Part
	SRID       int32
	HasZ, HasM bool
	// WKB is the bytes that it was parsed from.
	WKB []byte

	vertices  []Vertex
	rest      []byte
	bigEndian bool
	malformed bool
}

// Parse replaces g with the geometry that hexEWKB spells.
func (g *Geometry) Parse(hexEWKB []byte) error {
	raw, err := hex.AppendDecode(g.WKB[:0], hexEWKB)
	*g = Geometry{Part: g.Part, WKB: raw, vertices: g.vertices[:0], rest: raw, malformed: err != nil}
	g.readPart(&g.Part, g.readHeader(0), 0)
	if g.malformed || len(g.rest) > 0 {
		return errEWKB
	}
	return nil
}

// readPart reads what follows a header into part, and reuses the members that part had.
func (g *Geometry) readPart(part *Part, kind Kind, depth int) {
	from, members := len(g.vertices), part.Members[:0]
	switch kind {
	case Point:
		g.readVertices(1)
		// WKB has no empty point, so PostGIS writes one of NaNs.
		if !g.malformed && math.IsNaN(g.vertices[from].X) && math.IsNaN(g.vertices[from].Y) {
			g.vertices = g.vertices[:from]
		}
	case LineString, CircularString:
		g.readVertices(g.readUint32())
	default:
		for count := g.readUint32(); count > 0 && !g.malformed; count-- {
			memberKind := LineString // a ring has no header
			if kind != Polygon && kind != Triangle {
				memberKind = g.readHeader(depth + 1)
			}
			members = slices.Grow(members, 1)[:len(members)+1]
			g.readPart(&members[len(members)-1], memberKind, depth+1)
		}
	}
	part.Kind, part.Vertices, part.Members = kind, g.vertices[from:], members
}

func (g *Geometry) readHeader(depth int) Kind {
	if len(g.rest) == 0 || g.rest[0] > 1 || depth > MaxDepth {
		g.malformed = true
		return 0
	}
	g.bigEndian = g.rest[0] == 0
	g.rest = g.rest[1:]
	word := g.readUint32()
	var srid int32
	if word&flagSRID != 0 {
		srid = int32(g.readUint32())
	}
	hasZ, hasM := word&flagZ != 0, word&flagM != 0
	if depth == 0 {
		g.SRID = srid
		g.HasZ, g.HasM = hasZ, hasM
	}
	kind := word &^ (flagZ | flagM | flagSRID)
	if kind > uint32(Triangle) || kindNames[kind] == "" || hasZ != g.HasZ || hasM != g.HasM {
		g.malformed = true
	}
	return Kind(kind)
}

func (g *Geometry) readUint32() uint32 {
	if len(g.rest) < 4 {
		g.malformed = true
		return 0
	}
	word := g.rest[:4]
	g.rest = g.rest[4:]
	if g.bigEndian {
		return binary.BigEndian.Uint32(word)
	}
	return binary.LittleEndian.Uint32(word)
}

func (g *Geometry) readVertices(count uint32) {
	size := 16
	if g.HasZ {
		size += 8
	}
	if g.HasM {
		size += 8
	}
	if uint64(count) > uint64(len(g.rest)/size) {
		g.malformed = true
		return
	}
	for range count {
		v := Vertex{X: g.float(0), Y: g.float(8)}
		if g.HasZ {
			v.Z = g.float(16)
		}
		g.vertices = append(g.vertices, v)
		g.rest = g.rest[size:]
	}
}

func (g *Geometry) float(offset int) float64 {
	if g.bigEndian {
		return math.Float64frombits(binary.BigEndian.Uint64(g.rest[offset:]))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(g.rest[offset:]))
}

// AppendLine appends the hex EWKB of a two-dimensional LineString.
func AppendLine(dst []byte, srid int32, path []Vertex) []byte {
	raw := append(make([]byte, 0, 13+16*len(path)), 1)
	for _, word := range [...]uint32{uint32(LineString) | flagSRID, uint32(srid), uint32(len(path))} {
		raw = binary.LittleEndian.AppendUint32(raw, word)
	}
	for _, v := range path {
		raw = binary.LittleEndian.AppendUint64(raw, math.Float64bits(v.X))
		raw = binary.LittleEndian.AppendUint64(raw, math.Float64bits(v.Y))
	}
	return hex.AppendEncode(dst, raw)
}
