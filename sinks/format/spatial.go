package format

// Geometries can lie anywhere in a row, inside arrays and composites too, and
// only the renderer knows how to reach them. So a batch is rendered once while
// the hooks note what they would need from PostGIS; if that is anything, it is
// fetched in bulk and the batch is rendered again.

import (
	"bytes"
	"cmp"
	"context"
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

// spatial serves the renderer's GeoHooks for one encoder.
type spatial struct {
	options  GeoOptions
	log      *zap.Logger
	postgis  *postgis.Client
	finder   *tile.Finder
	geometry geo.Geometry

	// transformed maps this batch's geometries to the chosen SRID. It has nil for
	// one that is not fetched yet, or that PostGIS cannot transform.
	transformed map[string][]byte
	askedShapes [][]byte
	// sridKnown says that the source was found to have the chosen SRID.
	sridKnown bool
	warned    bool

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

func (s *spatial) appendTiles(dst []byte, record *event.Record, column int) []byte {
	return append(dst, s.tiles[cell{record, column}]...)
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

// transform returns a geometry in the chosen SRID. If it cannot, it returns the
// geometry as it is, whose crs shows the consumer that it was not transformed.
func (s *spatial) transform(hexEWKB []byte) []byte {
	if s.options.SRID == 0 {
		return hexEWKB
	}
	result, asked := s.transformed[string(hexEWKB)]
	if result != nil {
		return result
	}
	if !asked && s.geometry.Parse(hexEWKB) == nil && s.geometry.SRID != s.options.SRID {
		s.transformed[string(hexEWKB)] = nil
		s.askedShapes = append(s.askedShapes, bytes.Clone(hexEWKB))
	}
	return hexEWKB
}

func (s *spatial) name(srid int32) string {
	if srid >= firstEPSG && srid <= lastEPSG {
		return ""
	}
	name, asked := s.names[srid]
	if !asked {
		s.names[srid] = ""
		s.askedNames = append(s.askedNames, srid)
	}
	return name
}

// fetch gets what the hooks asked for from PostGIS, and reports whether they had asked.
func (s *spatial) fetch(ctx context.Context) (asked bool, err error) {
	for _, srid := range s.askedNames {
		if s.names[srid], _, err = s.postgis.Name(ctx, srid); err != nil {
			return false, err
		}
		asked = true
	}
	s.askedNames = nil
	if len(s.askedShapes) == 0 {
		return asked, nil
	}
	return true, s.fetchShapes(ctx)
}

func (s *spatial) fetchShapes(ctx context.Context) error {
	if !s.sridKnown {
		_, known, err := s.postgis.Name(ctx, s.options.SRID)
		if err != nil {
			return err
		}
		s.sridKnown = known
	}
	if !s.sridKnown {
		return sinks.Refusef("SRID %d is not in the source's spatial_ref_sys: choose one that is, such as 4326", s.options.SRID)
	}
	results, err := s.postgis.Transform(ctx, s.askedShapes, s.options.SRID)
	if err != nil {
		return err
	}
	for i, result := range results {
		s.transformed[string(s.askedShapes[i])] = result
		if result == nil && !s.warned {
			s.warned = true
			s.log.Warn("PostGIS cannot transform some geometries, so they keep their own SRID", zap.Int32("srid", s.options.SRID))
		}
	}
	s.askedShapes = nil
	return nil
}
