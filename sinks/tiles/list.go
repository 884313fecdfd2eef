package tiles

import (
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/paulmach/orb/maptile"

	"github.com/pgwake/pgwake/internal/geo/tile"
	"github.com/pgwake/pgwake/sinks/internal/disk"
)

// dirtySet maps each dirty tile to whether all those beneath it are dirty too.
type dirtySet map[maptile.Tile]bool

func (d dirtySet) add(cover tile.Cover) {
	for _, id := range cover.Tiles {
		d[id] = int(id.Z) == cover.CollapsedAt || d[id]
	}
}

// inSubtree reports whether a tile above id already stands for it.
func (d dirtySet) inSubtree(id maptile.Tile) bool {
	for id.Z > 0 {
		id = id.Parent()
		if d[id] {
			return true
		}
	}
	return false
}

// write makes the set durable in folder, under a name that sorts by time. The
// list of tiles comes last, so whoever sees it can rely on the other.
func (d dirtySet) write(folder string) error {
	var tiles, subtrees []byte
	for _, id := range slices.SortedFunc(maps.Keys(d), tile.Compare) {
		tiles = append(tile.Append(tiles, id), '\n')
		if d[id] && !d.inSubtree(id) {
			subtrees = append(tile.Append(subtrees, id), '\n')
		}
	}
	name := time.Now().UTC().Format("20060102T150405.000000000Z")
	if err := publish(folder, name+".subtrees", subtrees); err != nil {
		return err
	}
	return publish(folder, name+".tiles", tiles)
}

// publish makes a file appear whole and durably, unless it would be empty.
func publish(folder, name string, content []byte) error {
	if len(content) == 0 {
		return nil
	}
	return disk.Replace(filepath.Join(folder, name), content)
}
