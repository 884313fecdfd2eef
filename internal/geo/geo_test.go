package geo_test

import (
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/internal/geo"
)

func TestBigEndianWithZAndM(t *testing.T) {
	srid, box, ok := geo.Bounds([]byte("00E0000001000010E6" + "3FF0000000000000" + "4000000000000000" + "4008000000000000" + "4010000000000000"))
	require.True(t, ok)
	require.Equal(t, int32(4326), srid)
	require.Equal(t, [4]float64{1, 2, 1, 2}, box)
}

func TestBoundsAreFinite(t *testing.T) {
	_, box, ok := geo.Bounds(geo.AppendLine(nil, 0, []geo.Vertex{{X: math.NaN(), Y: 9}, {X: 1, Y: 2}, {X: math.Inf(1), Y: 3}}))
	require.True(t, ok)
	require.Equal(t, [4]float64{1, 2, math.MaxFloat64, 3}, box)
}

func TestNestingLimit(t *testing.T) {
	for depth, want := range map[int]bool{geo.MaxDepth: true, geo.MaxDepth + 1: false, 100_000: false} {
		text := strings.Repeat("010700000001000000", depth) + "0101000000" + strings.Repeat("0", 32)
		_, _, ok := geo.Bounds([]byte(text))
		require.Equal(t, want, ok, depth)
	}
}

func countMembers(part geo.Part) int {
	count := len(part.Members)
	for _, member := range part.Members {
		count += countMembers(member)
	}
	return count
}

func FuzzParse(f *testing.F) {
	f.Add(geo.AppendLine(nil, 4326, []geo.Vertex{{X: 1}, {Y: 1e300}}))
	for _, seed := range []string{"", "01", "0102000000FFFFFFFF", "0103000000FFFFFFFF", "010D00000000000000", "010400000001000000010200000000000000"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var g geo.Geometry
		if g.Parse(text) != nil {
			require.LessOrEqual(t, len(g.Vertices)+countMembers(g.Part), len(text))
			return
		}
		box, _ := g.Bounds()
		_, err := json.Marshal(box)
		require.NoError(t, err)
		require.True(t, !g.FitsGeoJSON() || json.Valid(g.AppendGeoJSON(nil, nil)))
	})
}
