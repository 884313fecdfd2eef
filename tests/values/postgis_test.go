package values_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
)

const postgis = "create schema gis; grant usage on schema gis to public; create extension postgis schema gis"

var shapes = []string{
	"POINT(0.1 0.30000000000000004)", "SRID=4326;POINT(13.4 52.5)", "SRID=27700;POINT Z(400000 500000 12.5)",
	"SRID=4326;POINT M(1 2 3)", "SRID=4326;LINESTRING ZM(1 2 3 4,5 6 7 8)",
	"POINT EMPTY", "LINESTRING EMPTY", "POLYGON EMPTY", "MULTIPOINT EMPTY", "MULTILINESTRING EMPTY", "MULTIPOLYGON EMPTY", "GEOMETRYCOLLECTION EMPTY",
	"POINT Z EMPTY", "CIRCULARSTRING EMPTY", "TIN EMPTY",
	"SRID=4326;CIRCULARSTRING(0 0,1 1,2 0)", "CURVEPOLYGON(CIRCULARSTRING(0 0,2 0,0 0))", "TIN Z(((0 0 0,0 1 0,1 0 0,0 0 0)))",
	"SRID=4326;POLYGON((0 0,2 2,2 0,0 2,0 0))", "SRID=3857;GEOMETRYCOLLECTION(POINT(1 2),LINESTRING(0 0,1 1))",
	"SRID=4326;LINESTRING(179 10,-179 11)",
}

// requireReadsBack has PostGIS judge a geometry's JSON.
func requireReadsBack(m mirror, shape string, json []byte) {
	m.T.Helper()
	if shape == "POINT EMPTY" { // older versions print it, but cannot read it
		require.JSONEq(m.T, m.Strings("select gis.st_asgeojson($1::text::gis.geometry)", shape)[0], string(json))
		return
	}
	require.Equal(m.T, m.Strings("select $1::text::gis.geometry::text", shape), m.Strings(`select case
		when j ? 'ewkb' then (j ->> 'ewkb')::gis.geometry
		when j ? 'crs' then gis.st_geomfromgeojson(text) else gis.st_setsrid(gis.st_geomfromgeojson(text), 0) end::text
		from (select $1::text, $1::text::jsonb) given(text, j)`, string(json)), "%s as %s", shape, json)
}

func TestPostGIS(t *testing.T) {
	eachMode(t, func(t *testing.T, m mirror) {
		m.prepare(postgis)
		// The extension is slow to install, so the parts share it.
		geometriesArriveWhole(t, m)
		movesAreReported(t, m)
		tilesAreDirtied(t, m)
	})
}

func geometriesArriveWhole(t *testing.T, m mirror) {
	m.Exec("create table shapes (id int primary key, g gis.geometry)")
	m.Exec("insert into shapes select id - 1, g::gis.geometry from unnest($1::text[]) with ordinality s(g, id)", shapes)
	copied := m.Sync().Of(event.Snapshot)
	require.Len(t, copied, len(shapes))
	for i, e := range copied {
		requireReadsBack(m, shapes[i], e.After["g"])
	}
	m.requireExact("shapes")

	m.Exec("update shapes set id = id + 100")
	events := m.Sync()
	deleted, inserted := events.Of(event.Delete), events.Of(event.Insert)
	require.Len(t, events, 2*len(shapes))
	for i, e := range copied {
		require.Equal(t, e.After, deleted[i].Before)
		require.Equal(t, e.After["g"], inserted[i].After["g"])
		require.Equal(t, e.Geo["g"].BBox, deleted[i].Geo["g"].PreviousBBox)
	}
	m.requireExact("shapes")
	m.requireCarried("shapes")
}

func movesAreReported(t *testing.T, m mirror) {
	m.Seed(`create table places (id int primary key, name text, at gis.geometry(point, 4326), area gis.geography);
		insert into places values (1, 'a', 'SRID=4326;POINT(1 2)', 'LINESTRING(10 10,11 12)')`)
	change := func(sql string) event.Event {
		m.Exec(sql)
		events := m.Sync()
		require.Len(t, events, 1)
		return events[0]
	}
	first, second, area := &event.Box{1, 2, 1, 2}, &event.Box{3, 4, 3, 4}, &event.Box{10, 10, 11, 12}
	still := event.GeoChange{BBox: area, PreviousBBox: area}
	require.Equal(t, map[string]event.GeoChange{"at": {BBox: first, PreviousBBox: first}, "area": still}, change("update places set name = 'b'").Geo)

	moved := change("update places set at = 'SRID=4326;POINT(3 4)'")
	require.Equal(t, map[string]event.GeoChange{"at": {Moved: true, BBox: second, PreviousBBox: first}, "area": still}, moved.Geo)
	require.JSONEq(t, `{"type":"Point","crs":{"type":"name","properties":{"name":"EPSG:4326"}},"coordinates":[1,2]}`, string(moved.Before["at"]))
	requireReadsBack(m, "SRID=4326;LINESTRING(10 10,11 12)", moved.After["area"])

	require.Equal(t, event.GeoChange{Moved: true, BBox: first}, change("insert into places values (2, '', 'SRID=4326;POINT(1 2)')").Geo["at"])
	m.requireExact("places")
	m.Exec("truncate places")
	var removed []event.Box
	for _, e := range m.Sync() {
		removed = append(removed, *e.Geo["at"].PreviousBBox)
	}
	if m.Mode == event.Xmin {
		require.Equal(t, []event.Box{*second, *first}, removed)
	} else {
		require.Equal(t, []event.Box{{1, 2, 3, 4}}, removed)
	}
}

func tilesAreDirtied(t *testing.T, m mirror) {
	folder := filepath.Join(m.Dir, "expired")
	m.Flags = append(m.Flags, "--tiles", "0-5", "--sink", "tiles:"+folder+"#tables=roads")
	listed := func() (tiles []string) {
		lists, err := filepath.Glob(filepath.Join(folder, "*.tiles"))
		require.NoError(t, err)
		for _, list := range lists {
			text, err := os.ReadFile(list)
			require.NoError(t, err)
			require.NoError(t, os.Remove(list))
			tiles = append(tiles, strings.Fields(string(text))...)
		}
		return tiles
	}
	m.Seed("create table roads (id int primary key, name text, g gis.geometry)")
	listed()

	const britain, chile = "SRID=27700;LINESTRING(200000 100000,650000 300000)", "SRID=4326;POINT(-70.6 -33.4)"
	for _, step := range []struct {
		sql     string
		touched []string
	}{
		{fmt.Sprintf("insert into roads values (1, 'a', '%s')", britain), []string{britain}},
		{fmt.Sprintf("update roads set g = '%s'", chile), []string{britain, chile}},
		{"update roads set name = 'b'", []string{chile}},
		{"truncate roads", []string{chile}},
	} {
		want := m.Strings(`select distinct concat_ws('/', z, x, y)
			from generate_series(0, 5) z, generate_series(0, (1 << z) - 1) x, generate_series(0, (1 << z) - 1) y,
				(select gis.st_transform(s::gis.geometry, 3857) from unnest($1::text[]) s offset 0) shape(g)
			where gis.st_intersects(gis.st_tileenvelope(z, x, y), g)`, step.touched)
		m.Exec(step.sql)
		events := m.Sync()
		require.Len(t, events, 1)
		require.ElementsMatch(t, want, events[0].Geo["g"].Tiles, step.sql)
		require.ElementsMatch(t, want, listed(), step.sql)
	}
}
