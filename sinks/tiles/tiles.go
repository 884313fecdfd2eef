package tiles

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/geo/postgis"
	"github.com/pgwake/pgwake/internal/geo/tile"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/sinks/format"
	"github.com/pgwake/pgwake/sinks/internal/disk"
)

// shapeLimit is the most tiles that one change adds at one zoom.
const shapeLimit = 16384

type settings struct {
	folder         string
	grid           tile.Grid
	quiet, maxWait time.Duration
	maxTiles       int
}

// Target configures the sink "tiles:FOLDER".
func Target(spec sinks.Spec, defaults format.GeoOptions) (sinks.Target, error) {
	options := spec.Read()
	zooms := options.String("zooms", cmp.Or(defaults.Tiles, "0-14"))
	buffer := options.Float("buffer", defaults.TileBuffer, 0, 1)
	s := settings{
		folder:   spec.Path(),
		quiet:    options.Duration("quiet", 2*time.Second),
		maxWait:  options.Duration("max-wait", 30*time.Second),
		maxTiles: options.Int("max-tiles", 1_000_000, 1, 100_000_000),
	}
	err := options.Err()
	if err != nil {
		return sinks.Target{}, err
	}
	if s.folder == "" {
		return sinks.Target{}, errors.New("the tiles sink needs a folder for its lists, as in tiles:./expired")
	}
	if s.grid, err = tile.NewGrid(zooms, buffer, shapeLimit); err != nil {
		return sinks.Target{}, fmt.Errorf("sink %s: %w", spec.ID(), err)
	}
	return sinks.Target{Open: s.open}, nil
}

func (s settings) open(_ context.Context, env sinks.Env) (sinks.Sink, error) {
	if err := disk.MakeFolder(s.folder); err != nil {
		return nil, fmt.Errorf("making the folder for tile lists: %w", err)
	}
	client := &postgis.Client{Connect: env.Source}
	return &sink{
		settings: s, log: cmp.Or(env.Log, zap.NewNop()),
		postgis: client, finder: tile.NewFinder(s.grid, client), dirty: dirtySet{},
	}, nil
}

type sink struct {
	settings
	log     *zap.Logger
	postgis *postgis.Client
	finder  *tile.Finder

	dirty dirtySet
	// oldest and newest are when dirty got its first change and its latest.
	oldest, newest time.Time
	// seen is the seq through which every tile is written or in dirty, and
	// acknowledged the one through which every tile is written.
	seen, acknowledged uint64
	warned             bool
}

func (s *sink) Write(ctx context.Context, batch *event.Batch) (uint64, error) {
	if err := s.finder.Each(ctx, batch.Records, s.add); err != nil {
		return s.acknowledged, err
	}
	s.seen = batch.Through
	if !s.Due().After(time.Now()) {
		return s.Flush(ctx)
	}
	return s.acknowledged, nil
}

func (s *sink) add(record *event.Record, column int, cover tile.Cover) error {
	if len(cover.Tiles) == 0 {
		return nil
	}
	if cover.Unplaced && !s.warned {
		s.warned = true
		s.log.Warn("a geometry cannot be placed on the map, so it expires every tile; give it an SRID that PostGIS can transform",
			zap.Stringer("table", record.Shape), zap.String("column", record.Shape.Columns[column].Name), zap.Uint64("seq", record.Seq))
	}
	s.newest = time.Now()
	if len(s.dirty) == 0 {
		s.oldest = s.newest
	}
	s.dirty.add(cover)
	if len(s.dirty) >= s.maxTiles {
		return s.writeOut()
	}
	return nil
}

func (s *sink) Due() time.Time {
	if len(s.dirty) == 0 {
		return time.Time{}
	}
	return s.oldest.Add(min(s.newest.Sub(s.oldest)+s.quiet, s.maxWait))
}

func (s *sink) Flush(context.Context) (uint64, error) {
	err := s.writeOut()
	return s.acknowledged, err
}

func (s *sink) writeOut() error {
	if err := s.dirty.write(s.folder); err != nil {
		return fmt.Errorf("writing a tile list: %w", err)
	}
	clear(s.dirty)
	s.acknowledged = s.seen
	return nil
}

func (s *sink) Close() error {
	s.postgis.Close()
	return nil
}
