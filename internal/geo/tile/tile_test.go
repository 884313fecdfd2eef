package tile_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/geo"
	"github.com/pgwake/pgwake/internal/geo/postgis"
	"github.com/pgwake/pgwake/internal/geo/tile"
	"github.com/pgwake/pgwake/tests/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

type rig struct {
	*testing.T
	conn     *pgx.Conn
	client   *postgis.Client
	connects int
}

func newRig(t *testing.T) *rig {
	db := pgtest.New(t, "jit=off").Database(t)
	db.Admin(`CREATE SCHEMA "G is"; CREATE EXTENSION postgis SCHEMA "G is"; GRANT USAGE ON SCHEMA "G is" TO PUBLIC`)
	r := &rig{T: t, conn: db.Connect()}
	r.client = &postgis.Client{Connect: func(context.Context) (*pgx.Conn, error) { r.connects++; return db.Connect(), nil }}
	_, err := r.conn.Exec(t.Context(), `SET search_path = "G is"`)
	require.NoError(t, err)
	return r
}

func (r *rig) strings(sql string, args ...any) []string {
	rows, _ := r.conn.Query(r.Context(), sql, args...)
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(r, err, "%s %v", sql, args)
	return values
}

func (r *rig) hex(ewkt string) string { return r.strings("SELECT $1::text::geometry::text", ewkt)[0] }

func shapeOf(typeName string) *event.Shape {
	return &event.Shape{Columns: []event.Column{{Type: &event.Type{Name: typeName, Extension: "postgis"}}}}
}

func insert(typeName, hex string) event.Record {
	return event.Record{Op: event.Insert, Shape: shapeOf(typeName), After: event.Row{}.Append([]byte(hex))}
}

type cover struct {
	tiles       []string
	collapsedAt int
}

func (r *rig) covers(zooms string, buffer float64, records ...event.Record) (covers []cover) {
	grid, err := tile.NewGrid(zooms, buffer, 1024)
	require.NoError(r, err)
	require.NoError(r, tile.NewFinder(grid, r.client).Each(r.Context(), records, func(_ *event.Record, _ int, c tile.Cover) error {
		found := cover{collapsedAt: c.CollapsedAt}
		for _, id := range c.Tiles {
			found.tiles = append(found.tiles, string(tile.Append(nil, id)))
		}
		covers = append(covers, found)
		return nil
	}))
	require.Len(r, covers, len(records))
	return covers
}

func (r *rig) tiles(zooms string, buffer float64, typeName, ewkt string) []string {
	return r.covers(zooms, buffer, insert(typeName, r.hex(ewkt)))[0].tiles
}

// touched has PostGIS descend to the tiles of a zoom that meet a shape in Web
// Mercator. The expression makes that shape from the geometry g.
func (r *rig) touched(expression, ewkt string, zoom int, margin float64) []string {
	return r.strings(`WITH RECURSIVE s AS MATERIALIZED (SELECT `+expression+` AS shape FROM (SELECT $1::text::geometry AS g) _),
		t(z, x, y) AS (SELECT 0, 0, 0 UNION ALL
			SELECT z + 1, 2*x + i, 2*y + j FROM t, s, generate_series(0, 1) i, generate_series(0, 1) j
			WHERE z < $2 AND ST_Intersects(shape, ST_Expand(ST_TileEnvelope(z + 1, 2*x + i, 2*y + j), $3::float8 * 40075016.68557849 / 2^(z + 1))))
		SELECT concat_ws('/', z, x, y) FROM t WHERE z = $2 ORDER BY x, y`, ewkt, zoom, margin)
}

// judge requires every tile that one of the expressions touches, and no tile
// that is not within a twentieth of its width of doing so.
func (r *rig) judge(typeName, ewkt string, zoom int, buffer float64, expressions ...string) {
	got := r.tiles(fmt.Sprint(zoom), buffer, typeName, ewkt)
	var near []string
	for _, expression := range expressions {
		touched := r.touched(expression, ewkt, zoom, buffer)
		require.NotEmpty(r, touched)
		require.Subset(r, got, touched, "missed a tile of %s", ewkt)
		near = append(near, r.touched(expression, ewkt, zoom, buffer+0.05)...)
	}
	require.Subset(r, near, got, "stray tile for %s", ewkt)
}

const (
	asDrawn   = "ST_Transform(ST_CurveToLine(g, 256), 3857)"
	asDefined = "ST_Transform(ST_Segmentize(ST_CurveToLine(g, 256), ST_Perimeter(ST_Expand(ST_Envelope(g), 1e-3)) / 2000), 3857)"
	onSphere  = "ST_Transform(ST_Segmentize(g::geography, 5000)::geometry, 3857)"
)

// star returns vertices round a centre, which make a valid ring once closed.
func star(random *rand.Rand, x, y, radius float64) []string {
	var vertices []string
	for i := range 7 {
		sin, cos := math.Sincos((float64(i) + random.Float64()/2) * 2 * math.Pi / 7)
		reach := radius * (0.6 + 0.4*random.Float64())
		vertices = append(vertices, fmt.Sprint(x+reach*cos, y+reach*sin))
	}
	return vertices
}

func TestGeneratedShapesAgainstPostGIS(t *testing.T) {
	r, random := newRig(t), rand.New(rand.NewPCG(1, 2))
	ring := func(vertices []string) string { return "(" + strings.Join(vertices, ",") + "," + vertices[0] + ")" }
	for _, system := range []struct {
		typeName     string
		srid         int
		x, y, radius float64
		zoom         int
		truth        string
	}{
		{"geometry", 4326, 20, 35, 30, 6, asDefined},
		{"geography", 4326, -60, 35, 30, 6, onSphere},
		{"geography", 4269, -100, 40, 20, 6, onSphere},
		{"geometry", 3857, 1e6, -2e6, 4e6, 6, asDefined},
		{"geometry", 27700, 4e5, 5e5, 2e5, 10, asDefined},
		{"geometry", 3035, 4.3e6, 3.2e6, 1.5e6, 7, asDefined},
	} {
		for i := range 12 {
			deeper := random.IntN(3) * 4
			radius := system.radius / float64(int(1)<<deeper)
			x, y := system.x+random.Float64()*system.radius/3, system.y+random.Float64()*system.radius/3
			outer, inner := star(random, x, y, radius), star(random, x, y, radius/2.5)
			shapes := []string{
				"POLYGON(" + ring(outer) + "," + ring(inner) + ")",
				"MULTIPOINT(" + strings.Join(outer, ",") + ")",
				"LINESTRING(" + strings.Join([]string{outer[0], outer[3], outer[6], inner[2]}, ",") + ")",
				"GEOMETRYCOLLECTION(POINT(" + outer[0] + "),POLYGON(" + ring(inner) + "))",
				"CIRCULARSTRING(" + strings.Join(outer[:5], ",") + ")",
				"CURVEPOLYGON(COMPOUNDCURVE(CIRCULARSTRING(" + strings.Join(outer[:3], ",") + "),(" + outer[2] + "," + outer[0] + ")))",
			}
			if system.typeName == "geography" {
				shapes = shapes[:4]
			}
			ewkt := fmt.Sprintf("SRID=%d;%s", system.srid, shapes[i%len(shapes)])
			r.judge(system.typeName, ewkt, system.zoom+deeper, float64(i/6)*0.25, asDrawn, system.truth)
		}
	}
}

func TestEdgesOfTheWorld(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct {
		typeName, shape string
		buffer          float64
		want            string
	}{
		{"geography", "LINESTRING(179 10,-179 10)", 0, "2/0/1 2/3/1"},
		{"geometry", "LINESTRING(179 10,-179 10)", 0, "2/0/1 2/1/1 2/2/1 2/3/1"},
		{"geometry", "LINESTRING(170 10,190 10)", 0, "2/0/1 2/3/1"},
		{"geometry", "POINT(179 40)", 0, "2/3/1"},
		{"geometry", "POINT(179 40)", 0.05, "2/0/1 2/3/1"},
		{"geometry", "POINT(0 0)", 0, "2/1/1 2/1/2 2/2/1 2/2/2"},
		{"geometry", "MULTIPOINT(10 90,-10 -90)", 0, "2/1/3 2/2/0"},
		{"geometry", "POINT EMPTY", 0, ""},
		{"geometry", "TIN Z (((10 10 1,20 10 1,20 20 1,10 10 1)))", 0, "2/2/1"},
		{"geometry", "POLYGON((10 10,100 20,100 10,10 20,10 10))", 0, "2/2/1 2/3/1"},
		{"geography", "POLYGON((10 -80,130 -80,-110 -80,10 -80))", 0, "2/0/3 2/1/3 2/2/3 2/3/3"},
	} {
		require.Equal(t, c.want, strings.Join(r.tiles("2", c.buffer, c.typeName, "SRID=4326;"+c.shape), " "), c)
	}
	require.Zero(t, r.connects, "degrees need no PostGIS")

	// Here the judge works on the sphere, which has no edges. It can take a tile
	// at the antipodes for a near one, so the tile's centre is checked too.
	for typeName, shapes := range map[string][]string{
		"geography": {
			"SRID=4326;POLYGON((150 -30,-140 -30,-140 40,150 40,150 -30),(-150 -20,160 -20,160 30,-150 30,-150 -20))",
			"SRID=4326;POLYGON((10 50,100 50,-170 50,-80 50,10 50))",
			"SRID=4326;LINESTRING(-70 41,139 36)",
		},
		"geometry": {
			"SRID=3031;POLYGON((-3e6 -3e6,3e6 -3e6,3e6 3e6,-3e6 3e6,-3e6 -3e6))",
			"SRID=3832;POLYGON((1e6 -3e6,6e6 -3e6,6e6 3e6,1e6 3e6,1e6 -3e6))",
		},
	} {
		for _, ewkt := range shapes {
			truth := map[string]string{"geography": "g", "geometry": "ST_Transform(ST_Segmentize(g, 1e5), 4326)"}[typeName]
			within := func(metres float64) []string {
				return r.strings(`WITH s AS MATERIALIZED (SELECT `+truth+`::geography AS shape FROM (SELECT $1::text::geometry AS g) _)
					SELECT concat_ws('/', 5, x, y) FROM s, generate_series(0, 31) x, generate_series(0, 31) y
					WHERE ST_Distance(shape, ST_Segmentize(ST_Transform(ST_TileEnvelope(5, x, y), 4326), 2)::geography, false) <= $2
					AND ST_Distance(shape, ST_Transform(ST_Centroid(ST_TileEnvelope(5, x, y)), 4326)::geography, false) < 2e6`, ewkt, metres)
			}
			got := r.tiles("5", 0, typeName, ewkt)
			require.Subset(t, got, within(0), ewkt)
			if strings.Contains(ewkt, "POLYGON") {
				require.Subset(t, within(8e5), got, ewkt)
			}
		}
	}
}

func TestOldAndNewShapeWithoutTheBoxBetween(t *testing.T) {
	r := newRig(t)
	update := insert("geometry", r.hex("SRID=4326;POINT(100 40)"))
	update.Op, update.HasBefore, update.Before = event.Update, true, event.Row{}.Append([]byte(r.hex("SRID=3857;POINT(-1.5e7 -1e6)")))
	attributeEdit, unknownPast := update, update
	attributeEdit.Before, unknownPast.HasBefore = update.After, false
	require.Equal(t, []cover{
		{[]string{"1/0/1", "1/1/0", "2/0/2", "2/3/1"}, -1}, {[]string{"1/1/0", "2/3/1"}, -1}, {[]string{"0/0/0"}, 0},
	}, r.covers("1-2", 0, update, attributeEdit, unknownPast))
}

func TestHugeShapesCollapse(t *testing.T) {
	r := newRig(t)
	const ewkt = "SRID=3857;POLYGON((99 99,5e6 99,5e6 5e6,99 5e6,99 99))"
	huge := insert("geometry", r.hex(ewkt))
	require.Equal(t, cover{r.touched("g", ewkt, 8, 0), 8}, r.covers("12-24", 0, huge)[0])
	fromTop := r.covers("0-14", 0, huge)[0]
	require.Equal(t, 8, fromTop.collapsedAt)
	require.Len(t, fromTop.tiles, 1+1+1+1+4+16+64+256+1024)
}

func TestUnplaceableShapesDirtyTheWorldAndSpareTheRest(t *testing.T) {
	r := newRig(t)
	good := insert("geometry", r.hex("SRID=27700;POINT(4e5 5e5)"))
	var records []event.Record
	var want []cover
	for _, hex := range []string{
		r.hex("POINT(1 1)"), r.hex("SRID=998000;POINT(1 1)"), r.hex("SRID=3035;POINT(1e9 1e9)"), r.hex("SRID=4326;LINESTRING(0 0,1e7 1e7)"),
		r.hex("SRID=3857;POINT(1e300 0)"), string(geo.AppendLine(nil, 4326, []geo.Vertex{{X: math.NaN()}, {}})), "not hex",
	} {
		records = append(records, good, insert("geometry", hex))
		want = append(want, cover{[]string{"3/3/2"}, -1}, cover{[]string{"0/0/0"}, 0})
	}
	require.Equal(t, want, r.covers("3", 0, records...))
	require.Equal(t, 1, r.connects)
}

func TestTruncateCoversAllThatWent(t *testing.T) {
	r := newRig(t)
	for ewkt, typeName := range map[string]string{
		"SRID=4326;LINESTRING(-60 50,60 50)": "geography", "SRID=4326;LINESTRING(170 5,-170 5)": "geography",
		"SRID=3035;LINESTRING(3e6 2e6,6e6 5e6)": "geometry",
	} {
		srid, box, _ := geo.Bounds([]byte(r.hex(ewkt)))
		truncate := event.Record{Op: event.Truncate, Shape: shapeOf(typeName), Detail: &event.Detail{Extents: []event.Extent{{SRID: srid, Box: box}}}}
		require.Subset(t, r.covers("5", 0, truncate)[0].tiles, r.tiles("5", 0, typeName, ewkt), ewkt)
	}
}

func TestBadGrids(t *testing.T) {
	for zooms, buffer := range map[string]float64{"": 0, "5-3": 0, "-1": 0, "0--1": 0, "0-25": 0, "a": 0, "1": 2, "2": -1, "3": math.NaN()} {
		_, err := tile.NewGrid(zooms, buffer, 1)
		require.Error(t, err, zooms)
	}
}

func FuzzAnyLineStaysWithinTheLimit(f *testing.F) {
	f.Add(0.0, 0.0, 180.0, 0.0, true)
	f.Add(-2800.0, -95.0, 2800.0, 1e300, false)
	f.Add(1.0, 90.0, math.Inf(1), 0.0, true)
	finder := tile.NewFinder(tile.Grid{MinZoom: 3, MaxZoom: tile.MaxZoom, Buffer: 0.5, Limit: 16}, new(postgis.Client))
	f.Fuzz(func(t *testing.T, x1, y1, x2, y2 float64, spherical bool) {
		line := geo.AppendLine(nil, 4326, []geo.Vertex{{X: x1, Y: y1}, {X: x2, Y: y2}})
		records := []event.Record{insert(map[bool]string{false: "geometry", true: "geography"}[spherical], string(line))}
		require.NoError(t, finder.Each(t.Context(), records, func(_ *event.Record, _ int, c tile.Cover) error {
			require.NotEmpty(t, c.Tiles)
			require.LessOrEqual(t, len(c.Tiles), 16*(tile.MaxZoom-2))
			return nil
		}))
	})
}
