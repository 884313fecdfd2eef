package format_test

import (
	"bytes"
	"context"
	"encoding/json"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/internal/pgtext"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/sinks/format"
	"github.com/pgwake/pgwake/tests/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// source is a real database whose tables become records.
type source struct {
	*pgtest.DB
	t        *testing.T
	conn     *pgx.Conn
	schema   *jsonschema.Schema
	connects int
}

func newSource(t *testing.T, db *pgtest.DB) *source {
	s := &source{DB: db, t: t}
	var err error
	s.conn, err = pg.Connect(t.Context(), db.URL, "test")
	require.NoError(t, err)
	t.Cleanup(func() { pg.Close(s.conn) })

	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(event.JSONSchema))
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("event", document))
	s.schema = compiler.MustCompile("event")
	return s
}

// rows returns a table's rows as inserts. It reads each both as columns and as
// a record cast to text, and requires the two to agree.
func (s *source) rows(name string) (records []event.Record) {
	ctx := s.t.Context()
	require.NoError(s.t, pg.Within(ctx, s.conn, pg.Read, func() error {
		tables, err := catalog.Read(ctx, s.conn)
		require.NoError(s.t, err)
		var shape *event.Shape
		for _, table := range tables {
			if table.Name == name {
				shape = table.Shape()
			}
		}
		return pg.Rows(ctx, s.conn, "SELECT ROW(r.*)::text, r.* FROM "+pg.Ident(shape.Schema, name)+" r", func(values [][]byte) error {
			fields, err := pgtext.AppendFields(nil, new([]byte), values[0])
			require.Equal(s.t, values[1:], fields)
			record := event.Record{Seq: uint64(len(records) + 1), Op: event.Insert, Shape: shape, Mode: event.Xmin}
			for _, value := range fields {
				record.After = record.After.Append(value)
			}
			records = append(records, record)
			return err
		})
	}))
	return records
}

func (s *source) tryEncode(options format.Options, records []event.Record) (lines []string, err error) {
	encoder, err := format.New(options, sinks.Env{Name: "shop", Database: "app", Source: func(ctx context.Context) (*pgx.Conn, error) {
		s.connects++
		return pg.Connect(ctx, s.URL, "test")
	}})
	require.NoError(s.t, err)
	defer encoder.Close()
	var out *format.Messages
	// The second pass shows that nothing of one batch leaks into the next.
	for range 2 {
		if out, err = encoder.Encode(s.t.Context(), &event.Batch{Stream: "k3", Records: records}); err != nil {
			return nil, err
		}
	}
	require.Len(s.t, out.Records, len(out.Ends))
	require.Equal(s.t, len(out.Ends), bytes.Count(out.Lines, []byte("\n")))
	for i := range out.Ends {
		lines = append(lines, string(out.At(i)))
	}
	return lines, nil
}

func (s *source) encode(options format.Options, records []event.Record) []string {
	lines, err := s.tryEncode(options, records)
	require.NoError(s.t, err)
	return lines
}

// events returns the records in the native format, checked against the schema.
func (s *source) events(options format.Options, records []event.Record) []event.Event {
	events := make([]event.Event, len(records))
	for i, line := range s.encode(options, records) {
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader([]byte(line)))
		require.NoError(s.t, err, line)
		require.NoError(s.t, s.schema.Validate(value), line)
		require.NoError(s.t, json.Unmarshal([]byte(line), &events[i]))
	}
	return events
}
