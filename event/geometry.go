package event

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/paulmach/orb"

	"github.com/pgwake/pgwake/internal/geo"
)

// GeoChange says what an event did to one geometry column.
type GeoChange struct {
	// Moved is false if the geometry is as it was.
	Moved bool `json:"moved"`
	// BBox is around the new geometry, and PreviousBBox around the old one or all
	// that a truncate or a drop removed. Each is nil if there is none, or it is empty.
	BBox         *Box `json:"bbox"`
	PreviousBBox *Box `json:"previous_bbox"`
	// PreviousBBoxes splits PreviousBBox by SRID, if a truncate or a drop
	// removed geometries of several.
	PreviousBBoxes map[int32]Box `json:"previous_bboxes,omitempty"`
	// Tiles are the dirty tiles as "z/x/y", if the sink was asked for them.
	Tiles []string `json:"tiles,omitzero"`
	// CollapsedAt is set if Tiles stops short of the deepest zoom. Each tile of
	// this zoom then stands for all those beneath it too.
	CollapsedAt *int `json:"collapsed_at,omitempty"`
}

// Box is a bounding box: minx, miny, maxx, maxy.
type Box [4]float64

// Bound returns the box as package orb has it.
func (b Box) Bound() orb.Bound { return orb.Bound{Min: orb.Point(b[:2]), Max: orb.Point(b[2:])} }

// Geometry returns a geometry or geography column without its Z and M. srid is
// the code of its reference system, or 0 if it has none. The geometry is nil for
// NULL and for an empty point, which a collection leaves out. What GeoJSON cannot
// hold even in two dimensions, such as a curve, is an error.
func (v Values) Geometry(column string) (_ orb.Geometry, srid int, _ error) {
	raw, err := Get[json.RawMessage](v, column)
	if err != nil || string(raw) == "null" {
		return nil, 0, err
	}
	geometry, srid, err := decodeGeometry(raw)
	if err != nil {
		return nil, 0, fmt.Errorf("column %q is not a geometry that orb can hold", column)
	}
	return geometry, srid, nil
}

// geometryJSON is a geometry as an event shows it: GeoJSON, or hex EWKB. Package
// orb/geojson would read an empty point as POINT(0 0), and orb/encoding/ewkb knows no Z or M.
type geometryJSON struct {
	Type, EWKB  string
	CRS         struct{ Properties struct{ Name string } }
	Coordinates json.RawMessage
	Geometries  []geometryJSON
}

func decodeGeometry(raw []byte) (_ orb.Geometry, srid int, _ error) {
	var g geometryJSON
	if err := json.Unmarshal(raw, &g); err != nil {
		return nil, 0, err
	}
	if g.EWKB == "" {
		_, code, _ := strings.Cut(g.CRS.Properties.Name, ":")
		srid, _ = strconv.Atoi(code) // zero without a crs
		geometry, err := g.toOrb()
		return geometry, srid, err
	}
	var parsed geo.Geometry
	err := parsed.Parse([]byte(g.EWKB))
	parsed.HasZ, parsed.HasM = false, false
	if err != nil || !parsed.FitsGeoJSON() {
		return nil, 0, errors.ErrUnsupported
	}
	geometry, _, err := decodeGeometry(parsed.AppendGeoJSON(nil, nil))
	return geometry, int(parsed.SRID), err
}

func (g *geometryJSON) toOrb() (orb.Geometry, error) {
	switch g.Type {
	case "Point":
		position, err := coordinates[[]float64](g)
		if err != nil || len(position) < 2 {
			return nil, err
		}
		return orb.Point(position), nil
	case "LineString":
		return coordinates[orb.LineString](g)
	case "Polygon":
		return coordinates[orb.Polygon](g)
	case "MultiPoint":
		return coordinates[orb.MultiPoint](g)
	case "MultiLineString":
		return coordinates[orb.MultiLineString](g)
	case "MultiPolygon":
		return coordinates[orb.MultiPolygon](g)
	case "GeometryCollection":
		collection := orb.Collection{}
		for _, member := range g.Geometries {
			geometry, err := member.toOrb()
			if err != nil {
				return nil, err
			}
			if geometry != nil {
				collection = append(collection, geometry)
			}
		}
		return collection, nil
	}
	return nil, errors.ErrUnsupported
}

func coordinates[T any](g *geometryJSON) (T, error) {
	var value T
	err := json.Unmarshal(g.Coordinates, &value)
	return value, err
}
