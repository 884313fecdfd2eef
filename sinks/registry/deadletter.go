package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/jsontext"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/sinks/internal/disk"
)

// deadLetters puts an event that the sink rejects in a file, and goes on. The
// event is on the disk before anything after it is sent.
type deadLetters struct {
	stage
	path     string
	sink     string
	log      *zap.Logger
	renderer event.Renderer
}

func (d *deadLetters) Write(ctx context.Context, batch *event.Batch) (acknowledged uint64, _ error) {
	for rest := *batch; ; {
		seq, err := d.stage.Write(ctx, &rest)
		acknowledged = max(acknowledged, seq)
		rejected, ok := errors.AsType[*sinks.RejectedError](err)
		if !ok {
			return acknowledged, err
		}
		i := slices.IndexFunc(rest.Records, func(r event.Record) bool { return r.Seq == rejected.Seq })
		if i < 0 {
			return acknowledged, err
		}
		if err := d.keep(batch.Stream, &rest.Records[i], rejected.Err); err != nil {
			return acknowledged, fmt.Errorf("cannot add %s to the dead-letter file: %w", rejected.Event, err)
		}
		d.log.Warn("set an event aside", zap.String("event", rejected.Event), zap.String("key", rejected.Key), zap.String("file", d.path), zap.Error(rejected.Err))
		acknowledged = rejected.Seq
		rest.Records = rest.Records[i+1:]
	}
}

func (d *deadLetters) keep(stream string, record *event.Record, cause error) error {
	line := fmt.Appendf(nil, `{"sink":%s,"error":%s,"event":`, jsontext.Quote(d.sink), jsontext.Quote(cause.Error()))
	line = append(d.renderer.AppendEvent(line, stream, record), "}\n"...)
	return disk.AppendLines(d.path, bytes.NewReader(line))
}
