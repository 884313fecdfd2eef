package format_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/geo"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/sinks/format"
	"github.com/pgwake/pgwake/tests/pgtest"
)

func newSpatialSource(t *testing.T) *source {
	db := pgtest.New(t).Database(t)
	db.Admin(`CREATE SCHEMA gis; CREATE EXTENSION postgis SCHEMA gis; GRANT USAGE ON SCHEMA gis TO PUBLIC;
		ALTER DATABASE ` + db.Name + ` SET search_path = public, gis`)
	return newSource(t, db)
}

func (s *source) storeShapes(ewkts ...string) []event.Record {
	s.Exec("DROP TABLE IF EXISTS shapes; CREATE TABLE shapes (id serial PRIMARY KEY, g geometry)")
	s.Exec("INSERT INTO shapes (g) SELECT unnest($1::text[])", ewkts)
	return s.rows("shapes")
}

// Each shape maps to the type that its EWKB form names, or to "" for GeoJSON.
var geometries = map[string]string{
	"POINT(1 2)": "", "SRID=4326;POINT(0.30000000000000004 -0)": "", "SRID=3857;POINT Z (1e300 5e-324 123456789012345678)": "",
	"SRID=54009;LINESTRING(0 0,1 1)": "", "SRID=27700;MULTIPOINT Z (1 2 3,4 5 0)": "",
	"POLYGON((0 0,9 0,9 9,0 0),(5 1,6 1,6 2,5 1))": "", "POLYGON((0 0,1 1,1 0,0 1,0 0))": "",
	"MULTILINESTRING((0 0,1 1),(2 2,3 3))": "", "MULTIPOLYGON(((0 0,1 0,1 1,0 0)),((5 5,6 5,6 6,5 5)))": "",
	"SRID=4326;GEOMETRYCOLLECTION(POINT(1 2),GEOMETRYCOLLECTION(LINESTRING(0 0,1 1)),POINT EMPTY)": "",
	"GEOMETRYCOLLECTION Z (POINT Z (1 2 3),LINESTRING Z EMPTY)":                                    "",
	"POINT EMPTY": "", "LINESTRING EMPTY": "", "SRID=4326;POLYGON EMPTY": "", "MULTIPOINT EMPTY": "",
	"MULTILINESTRING EMPTY": "", "MULTIPOLYGON EMPTY": "", "GEOMETRYCOLLECTION EMPTY": "",

	"POINT M (1 2 3)": "Point", "SRID=4326;LINESTRING ZM (1 2 3 4,5 6 7 8)": "LineString", "POINT Z EMPTY": "Point",
	"MULTIPOINT(EMPTY,1 2)": "MultiPoint", "MULTIPOLYGON(EMPTY,((0 0,1 0,1 1,0 0)))": "MultiPolygon",
	"CIRCULARSTRING(0 0,1 3,4 0)": "CircularString", "CIRCULARSTRING(4 0,1 -3,0 0,1 1,2 2)": "CircularString",
	"CIRCULARSTRING EMPTY": "CircularString", "COMPOUNDCURVE(CIRCULARSTRING(0 0,2 1,1 3),(1 3,0 9))": "CompoundCurve",
	"CURVEPOLYGON(CIRCULARSTRING(0 0,4 0,0 0))": "CurvePolygon", "MULTICURVE((0 0,5 5),CIRCULARSTRING(4 0,4 4,8 4))": "MultiCurve",
	"MULTISURFACE(((0 0,1 0,1 1,0 0)))": "MultiSurface", "TRIANGLE((0 0,1 0,1 1,0 0))": "Triangle",
	"TIN Z (((0 0 0,1 0 0,1 1 1,0 0 0)))": "Tin", "POLYHEDRALSURFACE Z (((0 0 0,1 0 0,1 1 1,0 0 0)))": "PolyhedralSurface",
	"GEOMETRYCOLLECTION(POINT(1 1),CIRCULARSTRING(0 0,1 1,2 0))": "GeometryCollection",
}

func TestPostGISReadsEveryGeometryBack(t *testing.T) {
	s := newSpatialSource(t)
	var ewkts []string
	for ewkt := range geometries {
		ewkts = append(ewkts, ewkt)
	}
	records, judge := s.storeShapes(ewkts...), s.Connect()
	plain, forced := s.events(format.Options{}, records), s.events(format.Options{Geo: format.GeoOptions{EWKB: true}}, records)
	for i, ewkt := range ewkts {
		var hex, kind string
		var box []float64
		require.NoError(t, judge.QueryRow(t.Context(), `SELECT g::text, substr(ST_GeometryType(g), 4),
			CASE WHEN NOT ST_IsEmpty(g) THEN ARRAY[ST_XMin(g), ST_YMin(g), ST_XMax(g), ST_YMax(g)] END
			FROM shapes WHERE id = $1`, i+1).Scan(&hex, &kind, &box))
		got, asEWKB := string(plain[i].After["g"]), fmt.Sprintf(`{"type":%q,"ewkb":%q}`, kind, hex)
		require.Equal(t, asEWKB, string(forced[i].After["g"]))
		if box == nil {
			require.Nil(t, plain[i].Geo["g"].BBox, ewkt)
		} else {
			require.InDeltaSlice(t, box, plain[i].Geo["g"].BBox[:], 1e-12, ewkt)
		}
		if geometries[ewkt] != "" {
			require.Equal(t, geometries[ewkt], kind)
			require.Equal(t, asEWKB, got)
			continue
		}
		// Without a crs, PostGIS assumes 4326.
		require.Equal(t, strings.HasPrefix(ewkt, "SRID"), strings.Contains(got, `"crs"`), got)
		var back string
		require.NoError(t, judge.QueryRow(t.Context(), `SELECT (CASE WHEN $1::text::jsonb ? 'crs' THEN g ELSE ST_SetSRID(g, 0) END)::text
			FROM ST_GeomFromGeoJSON($1::text) g`, got).Scan(&back), got)
		require.Equal(t, hex, back, "%s gave %s", ewkt, got)
	}
}

func TestGeometriesInsideOtherTypes(t *testing.T) {
	s := newSpatialSource(t)
	s.Exec("CREATE TYPE site AS (name text, at geometry); CREATE DOMAIN spot AS geometry")
	const point = `{"type":"Point","crs":{"type":"name","properties":{"name":"EPSG:4326"}},"coordinates":[0,0]}`
	for _, srid := range []int32{4326, 3857} {
		sql := fmt.Sprintf("'SRID=%d;POINT(0 0)'::geometry", srid)
		values := []value{
			{"geography", "'POINT(0 0)'", point}, {"spot", sql, point},
			{"geometry[]", "ARRAY[" + sql + ", NULL, " + sql + "]", "[" + point + ",null," + point + "]"},
			{"site[]", "ARRAY[ROW('a', " + sql + ")::site]", `[{"name":"a","at":` + point + `}]`},
		}
		e := s.events(format.Options{Geo: format.GeoOptions{SRID: 4326}}, s.store(fmt.Sprint("t", srid), values))[0]
		requireValues(t, values, e.After)
		require.Len(t, e.Geo, 2)
		require.Equal(t, srid != 4326, s.connects == 1, "a connection is opened only when needed")
	}
}

func TestNormalisingToOneSRID(t *testing.T) {
	s := newSpatialSource(t)
	records := s.storeShapes("SRID=27700;LINESTRING Z (4e5 5e5 7,4.1e5 5e5 8)", "POINT(1 2)", "SRID=3035;POINT(1e9 1e9)",
		"SRID=4326;POINT(1 2)", "SRID=998000;POINT(1 2)", "SRID=3857;POINT(1 2)")
	want := s.Strings("SELECT CASE WHEN id IN (1, 4) THEN ST_Transform(g, 3857) ELSE g END::text FROM shapes ORDER BY id")
	options := format.Options{Geo: format.GeoOptions{SRID: 3857, EWKB: true}}
	for i, e := range s.events(options, records) {
		var shown struct{ EWKB string }
		require.NoError(t, json.Unmarshal(e.After["g"], &shown))
		require.Equal(t, want[i], shown.EWKB)
		_, box, _ := geo.Bounds([]byte(want[i]))
		require.Equal(t, new(event.Box(box)), e.Geo["g"].BBox)
	}

	truncate := event.Record{Op: event.Truncate, Shape: records[0].Shape, Detail: &event.Detail{Extents: []event.Extent{
		{Column: 1, SRID: 4326, Box: event.Box{0, 0, 180, 0}}, {Column: 1, SRID: 3857, Box: event.Box{-5, -5, 5, 5}},
	}}}
	change := s.events(options, []event.Record{truncate})[0].Geo["g"]
	require.InDeltaSlice(t, []float64{-5, -5, 20037508.34, 5}, change.PreviousBBox[:], 0.01)
	require.Empty(t, change.PreviousBBoxes)

	_, err := s.tryEncode(format.Options{Geo: format.GeoOptions{SRID: 998001}}, records)
	require.ErrorAs(t, err, new(*sinks.RefusedError))
	require.ErrorContains(t, err, "SRID 998001 is not in")
}

func TestEventsListTheirTiles(t *testing.T) {
	s := newSpatialSource(t)
	records := s.storeShapes("SRID=27700;POINT(4e5 5e5)", "POINT(1 2)", "SRID=4326;POINT EMPTY")
	events := s.events(format.Options{Geo: format.GeoOptions{Tiles: "2-3"}}, records)
	require.Equal(t, []string{"2/1/1", "3/3/2"}, events[0].Geo["g"].Tiles)
	require.Nil(t, events[0].Geo["g"].CollapsedAt)
	require.Equal(t, []string{"0/0/0"}, events[1].Geo["g"].Tiles)
	require.Equal(t, new(0), events[1].Geo["g"].CollapsedAt)
	require.Equal(t, []string{}, events[2].Geo["g"].Tiles)
}
