package tile_test

import (
	"encoding/hex"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/encoding/ewkb"
	"github.com/paulmach/orb/maptile"
	"github.com/paulmach/orb/maptile/tilecover"
	"github.com/paulmach/orb/project"
	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/geo/postgis"
	"github.com/pgwake/pgwake/internal/geo/tile"
)

// orb covers a shape as a tile server draws it: straight between its projected
// vertices. In Web Mercator that is the whole truth, and in degrees a part of it.
func TestGeneratedShapesAgainstOrb(t *testing.T) {
	const zoom = 9
	random := rand.New(rand.NewPCG(3, 4))
	finder := tile.NewFinder(tile.Grid{MinZoom: zoom, MaxZoom: zoom, Limit: 1 << 16}, new(postgis.Client))
	cover := func(shape orb.Geometry, srid int) (tiles maptile.Tiles) {
		records := []event.Record{insert("geometry", hex.EncodeToString(ewkb.MustMarshal(shape, srid)))}
		require.NoError(t, finder.Each(t.Context(), records, func(_ *event.Record, _ int, c tile.Cover) error {
			tiles = slices.Clone(c.Tiles)
			return nil
		}))
		return tiles
	}
	for range 50 {
		x, y := random.Float64()*340-170, random.Float64()*140-70
		near := func() orb.Point { return orb.Point{x + random.Float64()*5, y + random.Float64()*5} }
		a, b, c := near(), near(), near()
		for _, shape := range []orb.Geometry{a, orb.LineString{a, b, c}, orb.Polygon{{a, b, c, a}}} {
			set, err := tilecover.Geometry(shape, zoom)
			require.NoError(t, err)
			want := maptile.Tiles(slices.SortedFunc(maps.Keys(set), tile.Compare))
			require.Equal(t, want, cover(project.Geometry(orb.Clone(shape), project.WGS84.ToMercator), 3857), shape)
			require.Subset(t, cover(shape, 4326), want, shape)
		}
	}
}

func BenchmarkFinder(b *testing.B) {
	for name, shape := range map[string]orb.Geometry{
		"point":  orb.Point{13.4, 52.5},
		"parcel": orb.Bound{Min: orb.Point{13.4, 52.5}, Max: orb.Point{13.401, 52.501}}.ToPolygon(),
		"county": orb.Bound{Min: orb.Point{13, 52}, Max: orb.Point{13.4, 52.3}}.ToPolygon(),
	} {
		b.Run(name, func(b *testing.B) {
			finder := tile.NewFinder(tile.Grid{MaxZoom: 14, Limit: 1024}, new(postgis.Client))
			records := slices.Repeat([]event.Record{insert("geometry", hex.EncodeToString(ewkb.MustMarshal(shape, 4326)))}, 256)
			for b.Loop() {
				require.NoError(b, finder.Each(b.Context(), records, func(*event.Record, int, tile.Cover) error { return nil }))
			}
		})
	}
}
