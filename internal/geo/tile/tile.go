package tile

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/paulmach/orb/maptile"
)

// MaxZoom is the deepest zoom, at which a tile is about two metres wide.
const MaxZoom = 24

// Compare orders tiles by zoom, then x, then y.
func Compare(a, b maptile.Tile) int {
	return cmp.Or(cmp.Compare(a.Z, b.Z), cmp.Compare(a.X, b.X), cmp.Compare(a.Y, b.Y))
}

// Append appends a tile as z/x/y.
func Append(dst []byte, t maptile.Tile) []byte {
	dst = append(strconv.AppendUint(dst, uint64(t.Z), 10), '/')
	dst = append(strconv.AppendUint(dst, uint64(t.X), 10), '/')
	return strconv.AppendUint(dst, uint64(t.Y), 10)
}

// Grid says which tiles are of interest.
type Grid struct {
	MinZoom, MaxZoom int
	// Buffer widens each tile on every side by this fraction of its width.
	Buffer float64
	// Limit is the most tiles that one change may list at one zoom.
	Limit int
}

// NewGrid checks a range of zooms such as "0-14" or "12", and a buffer.
func NewGrid(zooms string, buffer float64, limit int) (Grid, error) {
	first, last, ranged := strings.Cut(zooms, "-")
	if !ranged {
		last = first
	}
	low, lowErr := strconv.Atoi(first)
	high, highErr := strconv.Atoi(last)
	if lowErr != nil || highErr != nil || low > high || high > MaxZoom {
		return Grid{}, fmt.Errorf("%q is not a range of zooms: write one such as 0-14, up to %d", zooms, MaxZoom)
	}
	if buffer >= 0 && buffer <= 1 {
		return Grid{MinZoom: low, MaxZoom: high, Buffer: buffer, Limit: limit}, nil
	}
	return Grid{}, fmt.Errorf("a tile buffer of %g is not from 0 to 1: give a fraction of a tile, such as 0.0625 for 256 of 4096", buffer)
}

// Cover is the tiles that a change dirties.
type Cover struct {
	// Tiles are sorted.
	Tiles maptile.Tiles
	// CollapsedAt is -1 if Tiles reaches the grid's deepest zoom. Otherwise it
	// is the last zoom listed, whose tiles stand for all beneath them too.
	CollapsedAt int
	// Unplaced says that a shape could not be put on the map, so that the
	// cover is the whole world.
	Unplaced bool
}
