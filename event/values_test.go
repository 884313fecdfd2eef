package event_test

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/encoding/ewkb"
	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
)

func ExampleGet() {
	line := `{"op":"update","table":"parcels","key":{"id":7},"after":{"id":7,"area":"12.50","sold":"2027-01-02"}}`
	var e event.Event
	if err := json.Unmarshal([]byte(line), &e); err != nil {
		panic(err)
	}
	id, _ := event.Get[int64](e.Key, "id")
	area, _ := event.Get[float64](e.After, "area")
	sold, _ := event.Get[time.Time](e.After, "sold")
	fmt.Println(e.Op, e.Table, id, area, sold.Weekday())
	// Output: update parcels 7 12.5 Saturday
}

// after returns the row that a sink reads for one column v with this text.
func after(t *testing.T, columnType *event.Type, text string) event.Values {
	shape := &event.Shape{Columns: []event.Column{column(1, "v", columnType)}}
	events, err := (&event.Batch{Records: []event.Record{{Op: event.Insert, Shape: shape, After: row(text)}}}).Events()
	require.NoError(t, err)
	return events[0].After
}

func requireGet[T any](t *testing.T, columnType *event.Type, text string, want T) {
	t.Helper()
	got, err := event.Get[T](after(t, columnType, text), "v")
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func TestGet(t *testing.T) {
	at := time.Date(2027, 1, 2, 6, 48, 19, 120e6, time.UTC)
	requireGet(t, builtin("int8"), "9223372036854775807", int64(1<<63-1))
	requireGet(t, builtin("int8"), "9223372036854775807", any(json.Number("9223372036854775807")))
	requireGet(t, builtin("int8"), "∅", (*int64)(nil))
	requireGet(t, builtin("numeric"), "12.50", "12.50")
	requireGet(t, builtin("numeric"), "12.50", new(12.5))
	requireGet(t, builtin("numeric"), "∅", (*float64)(nil))
	requireGet(t, builtin("bytea"), `\x00ff`, []byte{0, 255})
	requireGet(t, builtin("timestamptz"), "2027-01-02 06:48:19.12+00", at)
	requireGet(t, builtin("timestamp"), "2027-01-02 06:48:19.12", &at)
	requireGet(t, builtin("date"), "2027-01-02", at.Truncate(24*time.Hour))
	requireGet(t, arrayOf(builtin("text")), `{a,"b c"}`, []string{"a", "b c"})
	requireGet(t, builtin("jsonb"), `{"n": 1}`, struct{ N int }{1})

	_, err := event.Get[float64](after(t, builtin("text"), "0x10p0"), "v")
	require.Error(t, err, "text that only starts like a number")
}

func TestErrorsNameTheColumnAndNoValue(t *testing.T) {
	secret := after(t, builtin("int8"), "4111111111111111")
	_, err := event.Get[int32](secret, "v")
	require.EqualError(t, err, `column "v" cannot be read as int32`)
	_, err = event.Get[int64](secret, "w")
	require.EqualError(t, err, `the row has no column "w"`)
	type card struct {
		V int32 `json:"v"`
	}
	require.EqualError(t, secret.Decode(new(card)), `column "v" does not fit *event_test.card`)
	err = after(t, builtin("text"), "4111").Decode(new(struct{ V time.Time }))
	require.Error(t, err)
	require.NotContains(t, err.Error(), "4111")
	_, _, err = secret.Geometry("v")
	require.EqualError(t, err, `column "v" is not a geometry that orb can hold`)
}

func TestEventsOutliveTheirBatch(t *testing.T) {
	first, second := order(), order()
	second.Seq++
	second.Op, second.Before, second.After = event.Delete, second.After, nil
	events, err := (&event.Batch{Stream: "k3", Records: []event.Record{first, second}}).Events()
	require.NoError(t, err)
	clear(first.After)
	require.Equal(t, "k3-1000001", events[1].ID)
	require.Equal(t, event.Values{"id": []byte("654321")}, events[1].Key)
	var got struct {
		ID   int64
		Tags []string
	}
	require.NoError(t, events[0].After.Decode(&got))
	require.Equal(t, "{654321 [t1 u3]}", fmt.Sprint(got))
}

// Package orb writes the EWKB here, and finds the bounds to expect.
func TestGeometriesComeBackAsOrbWroteThem(t *testing.T) {
	ring := orb.Ring{{0, 0}, {9.5, -1e-9}, {9, 1e20}, {0, 0}}
	shape := &event.Shape{Columns: []event.Column{column(1, "v", geometryType)}}
	for _, want := range []orb.Geometry{
		orb.Point{1, 2}, orb.LineString(ring), orb.Polygon{ring, ring}, orb.MultiPoint(ring),
		orb.MultiLineString{orb.LineString(ring)}, orb.MultiPolygon{{ring}, {ring}},
		orb.Collection{orb.Point{-3, 4}, orb.Collection{orb.Polygon{ring}}},
	} {
		record := event.Record{Op: event.Insert, Shape: shape, After: row(hex.EncodeToString(ewkb.MustMarshal(want, 27700)))}
		for _, asEWKB := range []bool{false, true} {
			renderer := event.Renderer{Geo: event.GeoHooks{EWKB: asEWKB}}
			var e event.Event
			require.NoError(t, json.Unmarshal(renderer.AppendEvent(nil, "s", &record), &e))
			got, srid, err := e.After.Geometry("v")
			require.NoError(t, err)
			require.Equal(t, want, got)
			require.Equal(t, 27700, srid)
			require.Equal(t, want.Bound(), e.Geo["v"].BBox.Bound())
		}
	}
}

func TestGeometriesBeyondOrb(t *testing.T) {
	const one, two, nan = "000000000000F03F", "0000000000000040", "000000000000F87F"
	const emptyPoint = "0101000000" + nan + nan
	for text, want := range map[string]orb.Geometry{
		"∅": nil, emptyPoint: nil,
		"010700000001000000" + emptyPoint:           orb.Collection{},
		"0101000080" + one + two + two:              orb.Point{1, 2},        // Z
		"0102000080" + "01000000" + one + two + two: orb.LineString{{1, 2}}, // Z
		"01010000C0" + one + two + two + two:        orb.Point{1, 2},        // ZM
	} {
		got, srid, err := after(t, geometryType, text).Geometry("v")
		require.NoError(t, err, text)
		require.Equal(t, want, got, text)
		require.Zero(t, srid)
	}
	circularString := "010800000003000000" + strings.Repeat(one, 6)
	_, _, err := after(t, geometryType, circularString).Geometry("v")
	require.Error(t, err)
}
