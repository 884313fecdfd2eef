package postgres_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks/postgres/internal/encode"
	"github.com/pgwake/pgwake/sinks/postgres/internal/relation"
	"github.com/pgwake/pgwake/tests/pgtest"
)

const (
	benchRows = 300_000
	// batchRows of these rows are about the 4 MB that a batch holds.
	batchRows = 20_000
	ordersDDL = `create table orders (id bigint primary key, customer int not null, status text not null, total numeric(12, 2),
		note text, tags text[], attrs jsonb, created timestamptz not null);`
)

func orders(first, last int) string {
	return fmt.Sprintf(`select i, i * 13 %% 100000, 'paid', i %% 9999 / 7.0, md5(i::text) || ' ' || md5((-i)::text), array['a' || i %% 10, 'b'],
		jsonb_build_object('channel', 'web', 'items', i %% 9), to_timestamp(1800000000 + i / 10.0) from generate_series(%d, %d) i`, first, last)
}

func benchRig(b *testing.B, setup string) *rig {
	server := pgtest.New(b, "fsync=on", "synchronous_commit=on", "full_page_writes=on", "shared_buffers=128MB", "autovacuum=off")
	return rigOn(b, server.Database(b), server.Database(b), setup)
}

// timed reports the rate of work, which handles so many rows, and the CPU time
// that it took here and at the replica. Those hold steady on a busy machine.
func timed(b *testing.B, r *rig, rows int, work func()) {
	server := serverCPU(r)
	client := clientCPU(b)
	b.ReportAllocs()
	b.ResetTimer()
	work()
	b.StopTimer()
	b.ReportMetric(float64(rows)/b.Elapsed().Seconds(), "rows/s")
	b.ReportMetric(float64((clientCPU(b) - client).Milliseconds()), "client-cpu-ms")
	b.ReportMetric(float64((serverCPU(r) - server).Milliseconds()), "server-cpu-ms")
}

func clientCPU(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// serverCPU sums over the replica's backends. It is zero where there is no /proc.
func serverCPU(r *rig) (total time.Duration) {
	for _, pid := range r.replica.Strings("select pid from pg_stat_activity where datname = current_database()") {
		var used time.Duration
		if stat, err := os.ReadFile("/proc/" + pid + "/schedstat"); err == nil {
			_, err = fmt.Sscan(string(stat), &used)
			require.NoError(r, err)
		}
		total += used
	}
	return total
}

// The benchmarks each do their work once: run them with -benchtime 1x.

func BenchmarkFirstCopy(b *testing.B) {
	b.Run("sink", func(b *testing.B) {
		r := benchRig(b, ordersDDL+"insert into orders "+orders(1, benchRows))
		records := r.firstCopy("orders")
		timed(b, r, benchRows, func() { r.stream(records, batchRows) })
	})
	b.Run("COPY", func(b *testing.B) {
		r := benchRig(b, ordersDDL+"insert into orders "+orders(1, benchRows))
		r.replica.Exec(ordersDDL)
		timed(b, r, benchRows, func() {
			reader, writer := io.Pipe()
			go func() {
				buffered := bufio.NewWriterSize(writer, 64<<10)
				_, err := r.from.PgConn().CopyTo(b.Context(), buffered, "copy orders to stdout")
				writer.CloseWithError(errors.Join(err, buffered.Flush()))
			}()
			_, err := r.to.PgConn().CopyFrom(b.Context(), reader, "copy orders from stdin")
			require.NoError(b, err)
		})
	})
}

// BenchmarkCopyFormats loads the same values by the sink's binary COPY, by its text
// COPY, and by pgx's binary codecs.
func BenchmarkCopyFormats(b *testing.B) {
	const rows, width = 100_000, 8
	for _, c := range [][2]string{
		{"integer", "i * 13"}, {"double precision", "i / 7.0"}, {"numeric", "round(i / 7.0, 2)"}, {"text", "md5(i::text)"},
		{"uuid", "md5(i::text)"}, {"bytea", "sha256(int4send(i))"}, {"date", "date '2000-01-01' + i % 9999"},
		{"timestamp with time zone", "to_timestamp(1800000000 + i / 10.0)"}, {"text[]", "array['a' || i % 10, 'b']"},
	} {
		var names []string
		var positions []int
		for i := range width {
			names = append(names, fmt.Sprint("c", i))
			positions = append(positions, i)
		}
		columns := slices.Repeat([]relation.Column{{Bare: c[0]}}, width)
		copyFrom := func(r *rig, options string, data io.Reader) error {
			_, err := r.to.PgConn().CopyFrom(r.Context(), data, "copy t from stdin"+options)
			return err
		}
		for format, load := range map[string]func(*rig, []event.Row) error{
			"binary": func(r *rig, data []event.Row) error {
				return copyFrom(r, " (format binary)", encode.CopyBinary(data, positions, columns))
			},
			"text": func(r *rig, data []event.Row) error { return copyFrom(r, "", encode.CopyText(data, positions)) },
			"pgx": func(r *rig, data []event.Row) error {
				values := make([]any, width)
				_, err := r.to.CopyFrom(r.Context(), pgx.Identifier{"t"}, names, pgx.CopyFromSlice(rows, func(i int) ([]any, error) {
					for j, value := range data[i].Values(nil) {
						values[j] = string(value)
					}
					return values, nil
				}))
				return err
			},
		} {
			b.Run(c[0]+"/"+format, func(b *testing.B) {
				r := benchRig(b, "")
				r.replica.Exec("create table t (" + strings.Join(names, " "+c[0]+", ") + " " + c[0] + ")")
				value := "(" + c[1] + ")::" + c[0]
				data := r.query(r.from, fmt.Sprintf("select %s from generate_series(1, %d) i", strings.Repeat(value+", ", width-1)+value, rows))
				timed(b, r, rows, func() { require.NoError(b, load(r, data)) })
			})
		}
	}
}

func BenchmarkMixedChanges(b *testing.B) {
	const third = benchRows / 3
	changes := func(r *rig) []event.Record {
		return slices.Concat(r.insert("orders", orders(benchRows+1, benchRows+third)),
			r.update("orders", fmt.Sprint("status = 'shipped' where id % 3 = 0 and id <= ", benchRows)),
			r.remove("orders", fmt.Sprint("id % 3 = 1 and id <= ", benchRows)))
	}
	for _, order := range []string{"grouped", "shuffled"} {
		b.Run(order, func(b *testing.B) {
			r := benchRig(b, ordersDDL+"insert into orders "+orders(1, benchRows))
			r.stream(r.firstCopy("orders"), batchRows)
			records := changes(r)
			if order == "shuffled" {
				rand.Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })
			}
			timed(b, r, len(records), func() { r.stream(records, batchRows) })
		})
	}
	b.Run("subscription", func(b *testing.B) {
		r := benchRig(b, ordersDDL+"insert into orders "+orders(1, benchRows)+"; create publication orders for table orders")
		r.replica.Exec(ordersDDL + "insert into orders " + orders(1, benchRows))
		r.exec("select pg_create_logical_replication_slot('orders', 'pgoutput')")
		r.schema("orders")
		records := changes(r)
		r.exec("delete from orders where id = 2")
		timed(b, r, len(records), func() {
			r.replica.Admin("create subscription orders connection '" + r.source.URL + "' publication orders with (create_slot = false, copy_data = false)")
			r.replica.Await("select not exists (select from orders where id = 2)")
		})
		r.replica.Admin("drop subscription orders")
	})
}

func BenchmarkOneRowBatches(b *testing.B) {
	r := benchRig(b, ordersDDL+"insert into orders "+orders(1, 2000))
	r.copy("orders")
	records := r.update("orders", "status = 'shipped'")
	timed(b, r, len(records), func() { r.stream(records, 1) })
}

func BenchmarkThousandTables(b *testing.B) {
	r := benchRig(b, "")
	var names []string
	for i := range 1000 {
		names = append(names, fmt.Sprint("t", i))
		r.exec("create table " + names[i] + " (id int primary key, v text); insert into " + names[i] + " select generate_series(1, 10), 'a'")
	}
	records := r.firstCopy(names...)
	var updates []event.Record
	for _, name := range names {
		updates = append(updates, r.update(name, "v = 'b' where id = 1")...)
	}
	timed(b, r, 10*len(names), func() { r.stream(records, batchRows) })
	r.close()
	start := time.Now()
	r.stream(updates, batchRows)
	b.ReportMetric(float64(time.Since(start).Milliseconds()), "ms/reopen-and-update-all")
}
