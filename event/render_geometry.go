package event

import (
	"bytes"
	"maps"
	"slices"
	"strconv"

	"github.com/pgwake/pgwake/internal/geo"
	"github.com/pgwake/pgwake/internal/jsontext"
)

// GeoHooks change how a [Renderer] shows geometries. Each may be left zero.
type GeoHooks struct {
	// EWKB shows hex EWKB even where GeoJSON would do.
	EWKB bool
	// Transform returns the hex EWKB to show in place of a geometry, or of the
	// outline of what a truncate or a drop removed.
	Transform func(hexEWKB []byte) []byte
	// CRS names a reference system, such as "ESRI:54009". If it returns "", the name
	// is "EPSG:" and the SRID.
	CRS func(srid int32) string
	// AppendTiles adds members, each after a comma, to a column's "geo" entry.
	AppendTiles func(dst []byte, record *Record, column int) []byte
}

// parseGeometry leaves the geometry to show in r.geometry, and returns its text.
func (r *Renderer) parseGeometry(text []byte) (shown []byte, ok bool) {
	if text != nil && r.Geo.Transform != nil {
		text = r.Geo.Transform(text)
	}
	// A geometry is mostly asked for twice in a row: for its value, then for its box.
	if !bytes.Equal(text, r.geometryText) {
		r.geometryText = append(r.geometryText[:0], text...)
		r.geometryOK = r.geometry.Parse(text) == nil
	}
	return text, r.geometryOK
}

func (r *Renderer) appendGeometry(dst, text []byte) ([]byte, bool) {
	text, ok := r.parseGeometry(text)
	if !ok {
		return dst, false
	}
	g := &r.geometry
	if r.Geo.EWKB || !g.FitsGeoJSON() {
		dst = append(append(dst, `{"type":"`...), g.Kind.String()...)
		dst = append(append(dst, `","ewkb":"`...), text...)
		return append(dst, `"}`...), true
	}
	var buffer [32]byte
	return g.AppendGeoJSON(dst, r.appendCRS(buffer[:0], g.SRID)), true
}

func (r *Renderer) appendCRS(dst []byte, srid int32) []byte {
	if srid == 0 {
		return dst
	}
	if r.Geo.CRS != nil {
		if name := r.Geo.CRS(srid); name != "" {
			return jsontext.AppendString(dst, []byte(name))
		}
	}
	return append(strconv.AppendInt(append(dst, `"EPSG:`...), int64(srid), 10), '"')
}

// appendGeo appends the member "geo".
func (r *Renderer) appendGeo(dst []byte, plan *shapePlan, record *Record) []byte {
	dst = append(dst, `,"geo":`...)
	start := len(dst)
	for _, column := range plan.geometries {
		before, after := record.Change(column)
		moved := true
		if record.Op == Schema {
			moved = record.Detail != nil && record.Detail.Dropped
		} else if record.Op == Update && record.HasBefore {
			moved = !bytes.Equal(before, after)
		}
		dst = append(dst, plan.columns[column].label...)
		dst = strconv.AppendBool(append(dst, `{"moved":`...), moved)
		dst = append(dst, `,"bbox":`...)
		boxStart := len(dst)
		dst = r.appendBounds(dst, after)
		box := dst[boxStart:]
		dst = append(dst, `,"previous_bbox":`...)
		if extents := record.Extents(column); len(extents) > 0 {
			dst = r.appendExtents(dst, extents)
		} else if moved {
			dst = r.appendBounds(dst, before)
		} else {
			dst = append(dst, box...)
		}
		if r.Geo.AppendTiles != nil {
			dst = r.Geo.AppendTiles(dst, record, column)
		}
		dst = append(dst, '}')
	}
	return closeObject(dst, start)
}

func (r *Renderer) appendBounds(dst, text []byte) []byte {
	if _, ok := r.parseGeometry(text); ok {
		if box, ok := r.geometry.Bounds(); ok {
			return appendBox(dst, box)
		}
	}
	return append(dst, "null"...)
}

// appendExtents appends the box around all extents. Across SRIDs that box is in
// no one system, so each SRID's own follows it.
func (r *Renderer) appendExtents(dst []byte, extents []Extent) []byte {
	var all Box
	bySRID := map[int32]Box{}
	for i, extent := range extents {
		if r.Geo.Transform != nil {
			// The sides of a box bend, so its corners alone would not do.
			outline := geo.AppendLine(nil, extent.SRID, geo.Ring(extent.Box, 256))
			if srid, box, ok := geo.Bounds(r.Geo.Transform(outline)); ok && srid != extent.SRID {
				extent.SRID, extent.Box = srid, box
			}
		}
		if i == 0 {
			all = extent.Box
		}
		if box, seen := bySRID[extent.SRID]; seen {
			extent.Box = geo.Union(box, extent.Box)
		}
		bySRID[extent.SRID] = extent.Box
		all = geo.Union(all, extent.Box)
	}
	dst = appendBox(dst, all)
	if len(bySRID) == 1 {
		return dst
	}
	dst = append(dst, `,"previous_bboxes":`...)
	start := len(dst)
	for _, srid := range slices.Sorted(maps.Keys(bySRID)) {
		dst = appendBox(append(dst, `,"`+strconv.Itoa(int(srid))+`":`...), bySRID[srid])
	}
	return closeObject(dst, start)
}

func appendBox(dst []byte, box Box) []byte {
	separator := byte('[')
	for _, edge := range box {
		dst = geo.AppendNumber(append(dst, separator), edge)
		separator = ','
	}
	return append(dst, ']')
}
