package format

// Geometries can lie anywhere in a row, inside arrays and composites too, and
// only the renderer knows how to reach them. So a batch is rendered once while
// the hooks note what they would need from PostGIS; if that is anything, it is
// fetched in bulk and the batch is rendered again.

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"go.uber.org/zap"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/geo"
	"github.com/pgwake/pgwake/internal/geo/postgis"
	"github.com/pgwake/pgwake/internal/geo/tile"
	"github.com/pgwake/pgwake/sinks"
)

// eventTileLimit is the most tiles that an event lists for a column at one zoom.
const eventTileLimit = 1024

// EPSG's codes lie in this range, where PostGIS uses them as its SRIDs.
const firstEPSG, lastEPSG = 1024, 32767

type spatial struct {
	options  GeoOptions
	log      *zap.Logger
	postgis  *postgis.Client
	finder   *tile.Finder
	geometry geo.Geometry

	// transformed has nil for a geometry that is asked for or cannot be had.
	transformed map[string][]byte
	askedShapes [][]byte
	warned      bool

	names      map[int32]string
	askedNames []int32

	tiles map[cell][]byte
}

type cell struct {
	record *event.Record
	column int
}

func gridOf(options GeoOptions) (tile.Grid, error) {
	return tile.NewGrid(cmp.Or(options.Tiles, "0"), options.TileBuffer, eventTileLimit)
}

// newSpatial takes options that have been checked.
func newSpatial(options GeoOptions, env sinks.Env) *spatial {
	s := &spatial{
		options: options, log: cmp.Or(env.Log, zap.NewNop()), postgis: &postgis.Client{Connect: env.Source},
		transformed: map[string][]byte{}, names: map[int32]string{}, tiles: map[cell][]byte{},
	}
	if options.Tiles != "" {
		grid, _ := gridOf(options)
		s.finder = tile.NewFinder(grid, s.postgis)
	}
	return s
}

func (s *spatial) hooks() event.GeoHooks {
	return event.GeoHooks{
		EWKB: s.options.EWKB, Transform: s.transform, TransformExtent: s.transformExtent, CRS: s.name,
		AppendTiles: func(dst []byte, record *event.Record, column int) []byte {
			return append(dst, s.tiles[cell{record, column}]...)
		},
	}
}

// begin forgets the last batch, and finds this one's tiles.
func (s *spatial) begin(ctx context.Context, records []event.Record) error {
	clear(s.transformed)
	clear(s.tiles)
	s.askedShapes = nil
	if s.finder == nil {
		return nil
	}
	return s.finder.Each(ctx, records, func(record *event.Record, column int, cover tile.Cover) error {
		s.tiles[cell{record, column}] = renderCover(cover)
		return nil
	})
}

func renderCover(cover tile.Cover) []byte {
	text := append(make([]byte, 0, 32+16*len(cover.Tiles)), `,"tiles":[`...)
	for i, id := range cover.Tiles {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(tile.Append(append(text, '"'), id), '"')
	}
	text = append(text, ']')
	if cover.CollapsedAt >= 0 {
		text = strconv.AppendInt(append(text, `,"collapsed_at":`...), int64(cover.CollapsedAt), 10)
	}
	return text
}

// transform returns a geometry in the chosen SRID, or as it is if that is not
// to be had: its crs then says so.
func (s *spatial) transform(hexEWKB []byte) []byte {
	if s.options.SRID == 0 {
		return hexEWKB
	}
	result, asked := s.transformed[string(hexEWKB)]
	if result != nil {
		return result
	}
	if !asked && s.geometry.Parse(hexEWKB) == nil && s.geometry.SRID != s.options.SRID {
		key := string(hexEWKB)
		s.transformed[key], s.askedShapes = nil, append(s.askedShapes, []byte(key))
	}
	return hexEWKB
}

func (s *spatial) transformExtent(extent event.Extent) event.Extent {
	// The sides of a box bend, so its corners alone would not do.
	outline := geo.AppendLine(nil, extent.SRID, geo.Ring(extent.Box.Bound(), 256))
	if srid, box, ok := geo.Bounds(s.transform(outline)); ok && srid != extent.SRID {
		extent.SRID, extent.Box = srid, box
	}
	return extent
}

func (s *spatial) name(srid int32) string {
	if srid >= firstEPSG && srid <= lastEPSG {
		return ""
	}
	name, asked := s.names[srid]
	if !asked {
		s.names[srid], s.askedNames = "", append(s.askedNames, srid)
	}
	return name
}

// answer fetches what the hooks asked for, and reports whether they had asked.
func (s *spatial) answer(ctx context.Context) (asked bool, err error) {
	asked = len(s.askedNames)+len(s.askedShapes) > 0
	for _, srid := range s.askedNames {
		if s.names[srid], _, err = s.postgis.Name(ctx, srid); err != nil {
			return asked, err
		}
	}
	if s.askedNames = nil; len(s.askedShapes) == 0 {
		return asked, nil
	}
	if _, known, err := s.postgis.Name(ctx, s.options.SRID); err != nil {
		return asked, err
	} else if !known {
		return asked, &sinks.RefusedError{Err: fmt.Errorf(
			"SRID %d is not in the source's spatial_ref_sys: choose one that is, such as 4326", s.options.SRID)}
	}
	results, err := s.postgis.Transform(ctx, s.askedShapes, s.options.SRID)
	if err != nil {
		return asked, err
	}
	for i, result := range results {
		s.transformed[string(s.askedShapes[i])] = result
		if result == nil && !s.warned {
			s.warned = true
			s.log.Warn("PostGIS cannot transform some geometries, so they keep their own SRID", zap.Int32("srid", s.options.SRID))
		}
	}
	s.askedShapes = nil
	return asked, nil
}
