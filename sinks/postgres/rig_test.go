package postgres_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/sinks/postgres"
	"github.com/pgwake/pgwake/tests/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// rig plays the stream: it reads real tables and hands their records to a sink.
type rig struct {
	testing.TB
	source, replica *pgtest.DB
	from, to        *pgx.Conn
	url             string
	env             sinks.Env
	sink            sinks.Sink
	seq             uint64
	// shapes are the last announced, by name.
	shapes      map[string]*event.Shape
	shapeID     uint32
	sourceConns int
}

func newRig(t testing.TB, setup string, databaseOptions ...string) *rig {
	server := pgtest.New(t)
	return rigOn(t, server.Database(t, databaseOptions...), server.Database(t, databaseOptions...), setup)
}

func rigOn(t testing.TB, source, replica *pgtest.DB, setup string) *rig {
	r := &rig{TB: t, source: source, replica: replica, url: replica.URL, shapes: map[string]*event.Shape{}}
	r.from, r.to = r.connect(source.URL), r.connect(replica.URL)
	r.env = sinks.Env{Stream: "first", Name: "default", Source: func(ctx context.Context) (*pgx.Conn, error) {
		r.sourceConns++
		return pg.Connect(ctx, r.source.URL, "test")
	}}
	r.env.Origin = func() catalog.Origin { return catalog.Origin{Identity: r.source.Name} }
	t.Cleanup(r.close)
	r.exec(setup)
	return r
}

func (r *rig) connect(url string) *pgx.Conn {
	conn, err := pg.Connect(r.Context(), url, "test")
	require.NoError(r, err)
	r.Cleanup(func() { pg.Close(conn) })
	return conn
}

func (r *rig) exec(sql string) {
	r.Helper()
	require.NoError(r, r.from.PgConn().Exec(r.Context(), sql).Close())
}

func (r *rig) target() sinks.Target {
	spec, err := sinks.ParseSpec(r.url)
	require.NoError(r, err)
	target, err := postgres.Target(spec)
	require.NoError(r, err)
	return target
}

func (r *rig) open() sinks.Sink {
	if r.sink == nil {
		var err error
		r.sink, err = r.target().Open(r.Context(), r.env)
		require.NoError(r, err)
	}
	return r.sink
}

func (r *rig) close() {
	if r.sink != nil {
		require.NoError(r, r.sink.Close())
		r.sink = nil
	}
}

func (r *rig) readBack() sinks.Replica {
	replica, err := r.target().Replica(r.Context(), r.env)
	require.NoError(r, err)
	r.Cleanup(func() { replica.Close() })
	return replica
}

// schema announces tables as they are now. A table's OID serves as its number.
func (r *rig) schema(names ...string) (records []event.Record) {
	r.Helper()
	var tables []*catalog.Table
	require.NoError(r, pg.Within(r.Context(), r.from, pg.Read, func() (err error) {
		tables, err = catalog.Read(r.Context(), r.from)
		return err
	}))
	for _, name := range names {
		i := slices.IndexFunc(tables, func(t *catalog.Table) bool { return t.Name == name || t.String() == name })
		require.GreaterOrEqual(r, i, 0, "no table %s", name)
		shape := tables[i].Shape()
		r.shapeID++
		shape.ID, shape.Table = r.shapeID, shape.OID
		r.shapes[name] = shape
		records = append(records, event.Record{Op: event.Schema, Shape: shape, Detail: &event.Detail{}})
	}
	return records
}

func (r *rig) dropped(name string) []event.Record {
	return []event.Record{{Op: event.Schema, Shape: r.shapes[name], Detail: &event.Detail{Dropped: true}}}
}

func (r *rig) truncate(name string) []event.Record {
	return []event.Record{{Op: event.Truncate, Shape: r.shapes[name]}}
}

func (r *rig) query(conn *pgx.Conn, sql string) (rows []event.Row) {
	r.Helper()
	require.NoError(r, pg.Within(r.Context(), conn, pg.Write, func() error {
		return pg.Rows(r.Context(), conn, sql, func(values [][]byte) error {
			var row event.Row
			for _, value := range values {
				row = row.Append(value)
			}
			rows = append(rows, row)
			return nil
		})
	}, "set local search_path = pg_catalog"))
	return rows
}

func (r *rig) records(op event.Op, name, sql string) (records []event.Record) {
	r.Helper()
	for _, row := range r.query(r.from, sql) {
		record := event.Record{Op: op, Shape: r.shapes[name], After: row}
		if op == event.Delete {
			record.After, record.Before, record.HasBefore = nil, row, true
		}
		records = append(records, record)
	}
	return records
}

func (r *rig) ident(name string) string { return pg.Ident(r.shapes[name].Schema, r.shapes[name].Name) }

func (r *rig) all(op event.Op, name string) []event.Record {
	return r.records(op, name, "select * from "+r.ident(name))
}

// insert, update and remove change the source, and return the records of it.
func (r *rig) insert(name, rows string) []event.Record {
	return r.records(event.Insert, name, "insert into "+r.ident(name)+" "+rows+" returning *")
}

func (r *rig) update(name, set string) []event.Record {
	return r.records(event.Update, name, "update "+r.ident(name)+" set "+set+" returning *")
}

func (r *rig) remove(name, where string) []event.Record {
	return r.records(event.Delete, name, "delete from "+r.ident(name)+" where "+where+" returning *")
}

func (r *rig) firstCopy(names ...string) (records []event.Record) {
	for i, schema := range r.schema(names...) {
		records = append(append(records, schema), r.all(event.Snapshot, names[i])...)
	}
	return records
}

func (r *rig) batch(parts ...[]event.Record) *event.Batch {
	batch := &event.Batch{Stream: r.env.Stream, Records: slices.Concat(parts...)}
	for i := range batch.Records {
		r.seq++
		batch.Records[i].Seq = r.seq
	}
	batch.Through = r.seq
	return batch
}

func (r *rig) write(parts ...[]event.Record) {
	r.Helper()
	held, err := r.open().Write(r.Context(), r.batch(parts...))
	require.NoError(r, err)
	require.Equal(r, r.seq, held)
}

// stream sends records in batches of a size, and flushes.
func (r *rig) stream(records []event.Record, perBatch int) {
	r.Helper()
	for part := range slices.Chunk(records, perBatch) {
		_, err := r.open().Write(r.Context(), r.batch(part))
		require.NoError(r, err)
	}
	r.flush()
}

// writeOpen sends part of a transaction, then spoils the rows that it lent.
func (r *rig) writeOpen(parts ...[]event.Record) {
	r.Helper()
	batch := r.batch(parts...)
	batch.Open = true
	held, err := r.open().Write(r.Context(), batch)
	require.NoError(r, err)
	require.Zero(r, held)
	for _, record := range batch.Records {
		clear(record.After)
		clear(record.Before)
	}
}

func (r *rig) flush() {
	r.Helper()
	held, err := r.open().(sinks.Flusher).Flush(r.Context())
	require.NoError(r, err)
	require.Equal(r, r.seq, held)
}

func (r *rig) copy(names ...string) {
	r.Helper()
	r.write(r.firstCopy(names...))
	r.flush()
}

func (r *rig) refused(want string, parts ...[]event.Record) {
	r.Helper()
	before := r.seq
	held, err := r.open().Write(r.Context(), r.batch(parts...))
	require.ErrorContains(r, err, want)
	require.ErrorAs(r, err, new(*sinks.RefusedError))
	require.NotContains(r, err.Error(), "\n")
	require.Zero(r, held)
	r.seq = before
	r.close()
}

// same compares tables by their columns' names and their rows' text.
func (r *rig) same(names ...string) {
	r.Helper()
	for _, name := range names {
		columns := ""
		for _, column := range r.shapes[name].Columns {
			columns += pg.Ident(column.Name) + ", "
		}
		text := func(conn *pgx.Conn) (rows []string) {
			for _, row := range r.query(conn, "select "+columns+"1 from "+r.ident(name)) {
				rows = append(rows, fmt.Sprintf("%q", row))
			}
			slices.Sort(rows)
			return rows
		}
		require.Equal(r, text(r.from), text(r.to), name)
	}
}

// has checks the answer to a query at the replica.
func (r *rig) has(sql string, want ...string) {
	r.Helper()
	require.Equal(r, want, append([]string(nil), r.replica.Strings(sql)...))
}

func columnsOf(table string) string {
	return `select attname || ' ' || format_type(atttypid, atttypmod) from pg_attribute
		where attrelid = '` + table + `'::regclass and attnum > 0 and not attisdropped order by attnum`
}

const keysSQL = `select conrelid::regclass || ' ' || pg_get_constraintdef(oid) from pg_constraint
	where connamespace = 'public'::regnamespace and contype in ('p', 'u') order by 1`

const tablesSQL = `select schemaname || '.' || tablename from pg_tables
	where schemaname not in ('pg_catalog', 'information_schema', 'pgwake') order by schemaname, tablename`

// eachSize runs a test with few rows and with many, which are written differently.
func eachSize(t *testing.T, test func(t *testing.T, rows string)) {
	for _, size := range []int{6, 1500} {
		t.Run(fmt.Sprint(size), func(t *testing.T) { test(t, fmt.Sprintf("generate_series(1, %d) i", size)) })
	}
}
