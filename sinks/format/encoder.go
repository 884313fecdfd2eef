package format

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/jsontext"
	"github.com/pgwake/pgwake/sinks"
)

// Names lists the formats. The first is the default.
var Names = []string{"native", "debezium", "wal2json", "cloudevents"}

// Options choose a format.
type Options struct {
	// Format is one of Names, or empty for the default.
	Format string
	Geo    GeoOptions
}

// GeoOptions say how a sink shows geometries.
type GeoOptions struct {
	// EWKB shows every geometry as hex EWKB in place of GeoJSON.
	EWKB bool
	// SRID, if not zero, is the one that geometries are transformed to.
	SRID int32
	// Tiles is the range of zooms, such as "0-14", for which events list the
	// tiles that they dirty. Empty lists none.
	Tiles string
	// TileBuffer widens each tile on every side by this fraction of its width.
	TileBuffer float64
}

// Check reports the first option that is wrong in itself.
func (o Options) Check() error {
	if o.Format != "" && !slices.Contains(Names, o.Format) {
		return fmt.Errorf("unknown format %q: use one of %s", o.Format, strings.Join(Names, ", "))
	}
	if o.Geo.SRID < 0 {
		return fmt.Errorf("%d is not an SRID: give one from spatial_ref_sys, such as 4326", o.Geo.SRID)
	}
	_, err := gridOf(o.Geo)
	return err
}

// MediaType returns the Content-Type of one message, or of a JSON array of them.
func MediaType(format string, array bool) string {
	switch {
	case format != "cloudevents":
		return "application/json"
	case array:
		return "application/cloudevents-batch+json"
	}
	return "application/cloudevents+json"
}

// New returns an encoder. It opens no connection until a batch needs one.
func New(options Options, env sinks.Env) (Encoder, error) {
	if err := options.Check(); err != nil {
		return nil, err
	}
	if options.Format == "debezium" || options.Format == "wal2json" {
		// These have no place for tiles.
		options.Geo.Tiles = ""
	}
	e := &encoder{spatial: newSpatial(options.Geo, env)}
	e.Geo = e.spatial.hooks()
	switch options.Format {
	case "debezium":
		e.appendMessage = newDebezium(&e.Renderer, env).appendMessage
	case "wal2json":
		e.appendMessage = (&wal2json{transform: e.spatial.transform}).appendMessage
	case "cloudevents":
		e.appendMessage = (&cloudEvents{renderer: &e.Renderer}).appendMessage
	default:
		e.appendMessage = e.AppendEvent
	}
	return e, nil
}

type encoder struct {
	event.Renderer
	spatial *spatial
	// appendMessage appends nothing for a record that the format cannot show.
	appendMessage func(dst []byte, stream string, record *event.Record) []byte
}

func (e *encoder) Encode(ctx context.Context, batch *event.Batch, out *Messages) error {
	err := e.spatial.begin(ctx, batch.Records)
	for again := true; again && err == nil; {
		e.render(batch, out)
		again, err = e.spatial.answer(ctx)
	}
	return err
}

func (e *encoder) render(batch *event.Batch, out *Messages) {
	out.Lines, out.Ends, out.Records = out.Lines[:0], out.Ends[:0], out.Records[:0]
	for i := range batch.Records {
		record := &batch.Records[i]
		if lines := e.appendMessage(out.Lines, batch.Stream, record); len(lines) > len(out.Lines) {
			out.Lines = append(lines, '\n')
			out.Ends, out.Records = append(out.Ends, len(out.Lines)), append(out.Records, record)
		}
	}
}

func (e *encoder) Close() error {
	e.spatial.postgis.Close()
	return nil
}

// perShape remembers what a format derives from each shape.
type perShape[T any] map[*event.Shape]T

func (p *perShape[T]) get(shape *event.Shape, derive func(*event.Shape) T) T {
	value, ok := (*p)[shape]
	if !ok {
		// Starting afresh bounds the map as shapes come and go.
		if *p == nil || len(*p) >= 1<<15 {
			*p = perShape[T]{}
		}
		value = derive(shape)
		(*p)[shape] = value
	}
	return value
}

// appendID appends an event's id as a JSON string.
func appendID(dst []byte, stream string, record *event.Record) []byte {
	dst = jsontext.AppendString(dst, []byte(stream))
	dst[len(dst)-1] = '-'
	return append(strconv.AppendUint(dst, record.Seq, 10), '"')
}
