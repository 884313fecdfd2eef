package tiles_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/geo"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/sinks/format"
	"github.com/pgwake/pgwake/sinks/tiles"
)

var places = &event.Shape{Columns: []event.Column{{Name: "geom", Type: &event.Type{Name: "geometry", Extension: "postgis"}}}}

type rig struct {
	*testing.T
	sinks.Sink
	sinks.Flusher
	folder string
	seq    uint64
}

func open(t *testing.T, options string, defaults format.GeoOptions) *rig {
	r := &rig{T: t, folder: filepath.Join(t.TempDir(), "expired")}
	spec, err := sinks.ParseSpec("tiles:" + r.folder + "#" + options)
	require.NoError(t, err)
	target, err := tiles.Target(spec, defaults)
	require.NoError(t, err)
	r.Sink, err = target.Open(t.Context(), sinks.Env{})
	require.NoError(t, err)
	r.Flusher = r.Sink.(sinks.Flusher)
	t.Cleanup(func() { require.NoError(t, r.Close()) })
	return r
}

func point(x, y float64) []byte {
	return geo.AppendLine(nil, 4326, []geo.Vertex{{X: x, Y: y}, {X: x, Y: y}})
}

func (r *rig) insert(shapes ...[]byte) (held uint64) {
	var batch event.Batch
	for _, shape := range shapes {
		r.seq++
		batch.Records = append(batch.Records, event.Record{Seq: r.seq, Op: event.Insert, Shape: places, After: event.Row{}.Append(shape)})
	}
	batch.Through = r.seq
	held, err := r.Write(r.Context(), &batch)
	require.NoError(r, err)
	return held
}

func (r *rig) flush() {
	held, err := r.Flush(r.Context())
	require.NoError(r, err)
	require.Equal(r, r.seq, held)
	require.Zero(r, r.Due())
}

func (r *rig) lists(pattern string) (contents []string) {
	paths, err := filepath.Glob(filepath.Join(r.folder, pattern))
	require.NoError(r, err)
	for _, path := range paths {
		content, err := os.ReadFile(path)
		require.NoError(r, err)
		contents = append(contents, string(content))
	}
	return contents
}

func TestHoldsOnlyWhatIsWritten(t *testing.T) {
	r := open(t, "quiet=1h&max-wait=2h", format.GeoOptions{Tiles: "1-2"})
	require.EqualValues(t, 1, r.insert(nil), "a NULL leaves nothing to write")
	require.EqualValues(t, 1, r.insert(point(100, 40), point(101, 41)))
	require.EqualValues(t, 1, r.insert(point(-100, 40), nil))
	require.Empty(t, r.lists("*"))
	require.WithinDuration(t, time.Now().Add(time.Hour), r.Due(), time.Minute)
	r.flush()
	r.flush()
	r.insert(point(100, 40))
	r.flush()
	require.Equal(t, []string{"1/0/0\n1/1/0\n2/0/1\n2/3/1\n", "1/1/0\n2/3/1\n"}, r.lists("*"))
}

func TestSteadyChangesCannotPutOffAList(t *testing.T) {
	r := open(t, "quiet=1h&max-wait=1ns", format.GeoOptions{})
	require.EqualValues(t, 1, r.insert(point(100, 40)))
	require.Len(t, strings.Fields(r.lists("*")[0]), 15, "zooms default to 0-14")
}

func TestAFullSetIsWrittenWithoutHoldingItsBatch(t *testing.T) {
	r := open(t, "zooms=2&max-tiles=2&quiet=1h", format.GeoOptions{Tiles: "9"})
	r.insert(point(100, 40))
	require.EqualValues(t, 1, r.insert(point(-100, 40), point(10, 40)))
	require.Equal(t, []string{"2/0/1\n2/3/1\n"}, r.lists("*"))
}

func TestFailedWriteHoldsNothing(t *testing.T) {
	r := open(t, "quiet=1h", format.GeoOptions{})
	r.insert(point(100, 40))
	require.NoError(t, os.Remove(r.folder))
	require.NoError(t, os.WriteFile(r.folder, nil, 0o600))
	held, err := r.Flush(t.Context())
	require.ErrorContains(t, err, "writing a tile list")
	require.Zero(t, held)
}

func TestSubtrees(t *testing.T) {
	r := open(t, "zooms=20&quiet=1h", format.GeoOptions{})
	equator := geo.AppendLine(nil, 4326, []geo.Vertex{{X: 1, Y: 1}, {X: 100, Y: 1}})
	r.insert(equator, point(-100, 40))
	r.flush()
	r.insert(equator, geo.AppendLine(nil, 0, make([]geo.Vertex, 2)))
	r.flush()
	subtrees := r.lists("*.subtrees")
	require.True(t, strings.HasPrefix(subtrees[0], "15/16475/16292\n"), subtrees[0][:30])
	require.Equal(t, subtrees[0]+"20/233016/396969\n", r.lists("*.tiles")[0])
	require.Equal(t, "0/0/0\n", subtrees[1])
}

func TestAnImportGivesAFewLists(t *testing.T) {
	r, random := open(t, "quiet=1h&max-wait=1h", format.GeoOptions{}), rand.New(rand.NewPCG(1, 2))
	shapes := make([][]byte, 2000)
	for range 100 {
		for i := range shapes {
			shapes[i] = point(random.Float64()*360-180, random.Float64()*160-80)
		}
		r.insert(shapes...)
	}
	r.flush()
	lists := r.lists("*")
	require.Len(t, lists, 2)
	require.InDelta(t, 1_000_000, strings.Count(lists[0], "\n"), 15)
}

func TestBadSpecs(t *testing.T) {
	for text, want := range map[string]string{"tiles:": "needs a folder", "tiles:x#zooms=9-3": "range of zooms", "tiles:x#zoom=3": "did you mean zooms"} {
		spec, err := sinks.ParseSpec(text)
		require.NoError(t, err)
		_, err = tiles.Target(spec, format.GeoOptions{})
		require.ErrorContains(t, err, want)
	}
}
