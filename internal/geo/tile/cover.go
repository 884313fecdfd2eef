package tile

import (
	"cmp"
	"math"
	"slices"

	"github.com/paulmach/orb/maptile"

	"github.com/pgwake/pgwake/internal/geo"
)

// scanner finds the tiles under outlines that have been placed.
type scanner struct {
	grid Grid

	// The zoom being scanned, and its number of tiles a side.
	zoom, side int
	// margin is how near to a tile an edge must come, in tiles.
	margin float64
	// cells are the tiles found at this zoom, some of them more than once.
	cells []cell
	// budget is the work left at this zoom. Without one, a scribble that passes
	// over the same tiles again and again would cost its edges times the limit.
	budget int

	tiles     maptile.Tiles
	crossings []crossing
}

// cell is a tile of one zoom: x in the upper half, y in the lower. It sorts
// faster than a maptile.Tile, which BenchmarkFinder shows.
type cell uint64

// crossing is where a ring crosses the middle of a row of tiles.
type crossing struct {
	row int
	x   float64
}

// cover returns the tiles under the outlines. It borrows s until the next call.
func (s *scanner) cover(outlines []*outline) Cover {
	s.tiles = s.tiles[:0]
	for _, o := range outlines {
		if o.unplaced || !o.toSquare() {
			return Cover{Tiles: append(s.tiles, maptile.New(0, 0, 0)), CollapsedAt: min(s.grid.MaxZoom-1, 0), Unplaced: true}
		}
	}
	zoom := s.grid.MinZoom
	for zoom <= s.grid.MaxZoom && s.scan(outlines, zoom) {
		zoom++
	}
	if zoom > s.grid.MaxZoom {
		return Cover{Tiles: s.tiles, CollapsedAt: -1}
	}
	// If not even the first zoom fits, go up until one does. Zoom 0 always does.
	zoom--
	for zoom < s.grid.MinZoom && !s.scan(outlines, zoom) {
		zoom--
	}
	return Cover{Tiles: s.tiles, CollapsedAt: zoom}
}

// scan adds one zoom to s.tiles, unless that would be too many.
func (s *scanner) scan(outlines []*outline, zoom int) bool {
	s.zoom, s.side = zoom, 1<<zoom
	s.cells = s.cells[:0]
	s.budget = 64 * s.grid.Limit
	for _, o := range outlines {
		s.budget += 64 * len(o.placed)
	}
	for _, o := range outlines {
		s.scanOutline(o)
	}
	s.dropRepeats()
	if s.budget < 0 {
		return false
	}
	for _, c := range s.cells {
		s.tiles = append(s.tiles, maptile.New(uint32(c>>32), uint32(c), maptile.Zoom(zoom)))
	}
	return true
}

func (s *scanner) scanOutline(o *outline) {
	if len(o.placed) == 0 {
		return
	}
	low, high := o.bound.Min, o.bound.Max
	// A shape on a tile's very edge touches it, whichever way rounding went.
	s.margin = s.grid.Buffer + 1e-7
	s.margin += o.arcError * max(high.X()-low.X(), high.Y()-low.Y()) * float64(s.side)
	if o.inserted != nil {
		// The short pieces of a curved edge stray a little from it.
		s.margin += 0.005
	}
	left, right := s.reach(low.X(), high.X())
	top, bottom := s.rows(low.Y(), high.Y())
	if s.zoom == 0 || left == right && top == bottom {
		s.mark(top, left, right)
		return
	}
	s.scanPaths(o, false)
	if o.inserted != nil {
		s.scanPaths(o, true)
	}
}

// scanPaths covers the true outline or, without the inserted vertices, the drawn one.
func (s *scanner) scanPaths(o *outline, asDrawn bool) {
	for n, p := range o.paths {
		vertices := o.placed[p.from:p.to]
		// A point is one edge, from itself to itself.
		from := vertices[0]
		for i := min(1, len(vertices)-1); i < len(vertices); i++ {
			if asDrawn && o.inserted[p.from+i] {
				continue
			}
			s.markEdge(from, vertices[i])
			if p.polygon != 0 {
				s.cross(from, vertices[i], o.wraps())
			}
			from = vertices[i]
		}
		if p.polygon == 0 {
			continue
		}
		if y, ok := enclosedPole(vertices); ok {
			for _, end := range [...]geo.Vertex{vertices[0], vertices[len(vertices)-1]} {
				s.cross(end, geo.Vertex{X: end.X, Y: y}, true)
			}
		}
		if n+1 == len(o.paths) || o.paths[n+1].polygon != p.polygon {
			s.fill()
		}
	}
}

// reach returns the first and last tile, on either axis, within the margin of a range.
func (s *scanner) reach(from, to float64) (first, last int) {
	side := float64(s.side)
	return int(math.Floor(min(from, to)*side - s.margin)), int(math.Floor(max(from, to)*side + s.margin))
}

// rows is reach for y. The outermost rows take in all that lies beyond them.
func (s *scanner) rows(from, to float64) (first, last int) {
	first, last = s.reach(from, to)
	return min(max(first, 0), s.side-1), min(max(last, 0), s.side-1)
}

func (s *scanner) markEdge(a, b geo.Vertex) {
	if a.Y > b.Y {
		a, b = b, a
	}
	xAt := func(rowEdge float64) float64 {
		return a.X + (b.X-a.X)*min(max((rowEdge/float64(s.side)-a.Y)/(b.Y-a.Y), 0), 1)
	}
	first, last := s.rows(a.Y, b.Y)
	for row := first; row <= last && s.budget >= 0; row++ {
		from, to := a.X, b.X
		if row > 0 && a.Y != b.Y {
			from = xAt(float64(row) - s.margin)
		}
		if row < s.side-1 && a.Y != b.Y {
			to = xAt(float64(row+1) + s.margin)
		}
		left, right := s.reach(from, to)
		s.mark(row, left, right)
	}
}

// cross notes the middles of rows that an edge of a ring crosses.
func (s *scanner) cross(a, b geo.Vertex, wraps bool) {
	side := float64(s.side)
	first := max(int(math.Ceil(min(a.Y, b.Y)*side-0.5)), 0)
	end := min(int(math.Ceil(max(a.Y, b.Y)*side-0.5)), s.side)
	for row := first; row < end && s.budget >= 0; row++ {
		s.budget--
		x := a.X + (b.X-a.X)*((float64(row)+0.5)/side-a.Y)/(b.Y-a.Y)
		if wraps {
			// A hole may have been unwrapped to another turn than its shell. So
			// bring all into one turn; each seam passed flips the whole row.
			turns := math.Floor(x)
			x -= turns
			if int(turns)&1 == 1 {
				s.crossings = append(s.crossings, crossing{row, 0}, crossing{row, side})
			}
		}
		s.crossings = append(s.crossings, crossing{row, x * side})
	}
}

// fill marks the tiles whose centres lie inside a polygon. Any other tile that
// the polygon touches has one of its edges in it.
func (s *scanner) fill() {
	slices.SortFunc(s.crossings, func(a, b crossing) int { return cmp.Or(a.row-b.row, cmp.Compare(a.x, b.x)) })
	for pair := s.crossings; len(pair) >= 2; pair = pair[2:] {
		s.mark(pair[0].row, int(math.Ceil(pair[0].x-0.5)), int(math.Floor(pair[1].x-0.5)))
	}
	s.crossings = s.crossings[:0]
}

// mark adds a run of tiles, wrapping it round the globe.
func (s *scanner) mark(row, left, right int) {
	for x := left; x <= min(right, left+s.side-1) && s.budget >= 0; x++ {
		s.budget--
		s.cells = append(s.cells, cell(x&(s.side-1))<<32|cell(row))
		if len(s.cells) > 2*s.grid.Limit {
			s.dropRepeats()
		}
	}
}

// dropRepeats sorts the cells and keeps each once. If too many are left, it ends the scan.
func (s *scanner) dropRepeats() {
	slices.Sort(s.cells)
	s.cells = slices.Compact(s.cells)
	if len(s.cells) > s.grid.Limit {
		s.budget = -1
	}
}
