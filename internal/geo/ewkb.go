package geo

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math"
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

// Part is a geometry or a member of one. A polygon's rings are LineString parts.
type Part struct {
	Kind Kind
	// From and To delimit the vertices of the part and its members.
	From, To int
	// End is the index in Parts just past the part's members.
	End int
}

// Geometry is a parsed value. It can be used again, and keeps its buffers.
type Geometry struct {
	SRID       int32
	HasZ, HasM bool
	// Parts holds the geometry itself and then, depth first, its members.
	Parts    []Part
	Vertices []Vertex

	raw       []byte
	rest      []byte
	bigEndian bool
	malformed bool
}

// Parse replaces g with the geometry that hexEWKB spells.
func (g *Geometry) Parse(hexEWKB []byte) error {
	raw, err := hex.AppendDecode(g.raw[:0], hexEWKB)
	*g = Geometry{Parts: g.Parts[:0], Vertices: g.Vertices[:0], raw: raw, rest: raw, malformed: err != nil}
	g.readPart(0)
	if g.malformed || len(g.rest) > 0 {
		return errEWKB
	}
	return nil
}

// Path returns the vertices of a part.
func (g *Geometry) Path(p Part) []Vertex { return g.Vertices[p.From:p.To] }

func (g *Geometry) readPart(depth int) {
	kind := g.readHeader(depth)
	if g.malformed {
		return
	}
	at := g.open(kind)
	switch kind {
	case Point:
		g.readVertices(1)
		// WKB has no empty point, so PostGIS writes one of NaNs.
		if last := len(g.Vertices) - 1; !g.malformed && math.IsNaN(g.Vertices[last].X) && math.IsNaN(g.Vertices[last].Y) {
			g.Vertices = g.Vertices[:last]
		}
	case LineString, CircularString:
		g.readVertices(g.readUint32())
	case Polygon, Triangle:
		for n := g.readUint32(); n > 0 && !g.malformed; n-- {
			ring := g.open(LineString)
			g.readVertices(g.readUint32())
			g.close(ring)
		}
	default:
		for n := g.readUint32(); n > 0 && !g.malformed; n-- {
			g.readPart(depth + 1)
		}
	}
	g.close(at)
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

func (g *Geometry) open(kind Kind) int {
	g.Parts = append(g.Parts, Part{Kind: kind, From: len(g.Vertices)})
	return len(g.Parts) - 1
}

func (g *Geometry) close(at int) {
	g.Parts[at].To, g.Parts[at].End = len(g.Vertices), len(g.Parts)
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
		g.Vertices = append(g.Vertices, v)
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

// WKB returns the bytes that g was parsed from. They last until the next Parse.
func (g *Geometry) WKB() []byte { return g.raw }
