package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pgwake/pgwake/tests/pgtest"
)

const auditSQL = `
	create table audit (id bigserial primary key, at timestamptz default now(), xid xid8 default pg_current_xact_id(), name text, op text, old jsonb, new jsonb);
	create function audit() returns trigger language plpgsql security definer set search_path = public as $$ begin
		insert into audit (name, op, old, new) values (tg_table_name, tg_op, to_jsonb(old), to_jsonb(new)); return null; end $$;
	create trigger audit after insert or update or delete on orders for each row execute function audit()`

func triggerCost(b *bench) {
	plain, audited, captured := b.orders(0), b.orders(0), b.orders(0)
	audited.exec(auditSQL)
	captured.stream("queue", "trigger").sync()
	// The differences are small, so the three databases take turns and the medians are compared.
	const turns = 5
	measure := func(work func(d *database, turn int) time.Duration) (none, audit, ours time.Duration) {
		var times [3][]time.Duration
		for turn := range turns {
			for i, d := range []*database{plain, audited, captured} {
				times[i] = append(times[i], work(d, turn))
			}
		}
		return median(times[0]), median(times[1]), median(times[2])
	}
	size := b.rows / 20
	writes := []struct{ name, sql string }{
		{"insert", "insert into orders select * from orders_between(%d, %d)"},
		{"update", "update orders set total = total + 1 where id between %d and %d"},
		{"delete", "delete from orders where id between %d and %d"},
	}
	for _, write := range writes {
		none, audit, ours := measure(func(d *database, turn int) time.Duration {
			return d.exec(fmt.Sprintf(write.sql, turn*size+1, turn*size+size))
		})
		cost("time that triggers add to a bulk "+write.name, ours-none, audit-none, "≤ 0.5", "a to_jsonb audit trigger")
	}
	size = b.rows / 500
	for _, write := range writes {
		_, audit, ours := measure(func(d *database, turn int) time.Duration {
			began := time.Now()
			for id := turn*size + 1; id <= turn*size+size; id++ {
				d.exec(fmt.Sprintf(write.sql, id, id))
			}
			return time.Since(began)
		})
		cost(fmt.Sprintf("%d transactions of one %s", size, write.name), ours, audit, "≤ 1", "a to_jsonb audit trigger")
	}
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

// scan is the baseline for a poll: one sequential scan.
func (d *database) scan(table string) time.Duration {
	var times []time.Duration
	for range 3 {
		times = append(times, d.exec("set local max_parallel_workers_per_gather = 0; set local enable_indexonlyscan = off; select count(*) from "+table))
	}
	return median(times)
}

// through returns the stream with its source behind a proxy.
func (s stream) through(proxy *pgtest.Proxy) *stream {
	d := *s.database
	d.url = strings.Replace(d.url, d.server.Addr(), proxy.Addr(), 1)
	s.database = &d
	return &s
}

func poll(b *bench) {
	for _, rows := range []int{b.rows, 10 * b.rows} {
		d := b.orders(rows)
		s := d.stream("poll", "xmin", "--retain", "0s")
		label := fmt.Sprintf(", %g M rows", float64(rows)/1e6)
		reportMemory("memory in a first copy"+label, s.sync())
		startUp := s.syncWant(0).Duration
		report("store"+label, fmt.Sprintf("%.1f B/row", float64(folderSize(s.path(s.name)))/float64(rows)), "", "", "< 40", "")

		change := func(offset int) {
			d.exec(fmt.Sprintf(`update orders set total = total + 1 where id in (select generate_series(%d, %d, 1000));
				delete from orders where id in (select generate_series(%[1]d + 500, %[2]d, 10000))`, offset, rows))
		}
		change(1)
		scan := d.scan("orders")
		used := s.syncWant(rows/1000 + rows/10000)
		cost("poll after 0.11% changes, in scans"+label, used.Duration-startUp, scan, "≤ 5", "a sequential scan")
		reportMemory("memory in that poll", used)

		// The changed rows must cross anyway, so only deletes are made here.
		proxy := must(pgtest.LaunchProxy(d.server.Addr()))
		d.exec(fmt.Sprintf("delete from orders where id in (select generate_series(777, %d, 10000))", rows))
		s.through(proxy).syncWant(rows / 10000)
		sent, received := proxy.Bytes()
		proxy.Close()
		report("network to find 0.01% deletes"+label, fmt.Sprint((sent+received)>>10, " kB"), fmt.Sprint(rows*8>>10, " kB"),
			fmt.Sprintf("%.1f%%", float64(sent+received)/float64(rows*8)*100), "< 5%", "the keys' bytes")
		b.clean()
	}
}

func idleTables(b *bench) {
	const tables = 1000
	d := b.database(b.source, "")
	for i := range tables {
		d.exec(fmt.Sprintf("create table t%d (id int primary key, v text); insert into t%[1]d select i, 'x' from generate_series(1, 100) i", i))
	}
	d.quiesce()
	dump := timed(d.dump()).Duration
	scans := func() string {
		d.await("count(*) = 0 from pg_stat_activity where application_name like 'pgwake%'")
		return d.value("select sum(seq_scan + idx_scan) from pg_stat_user_tables where schemaname = 'public'")
	}
	for _, mode := range []string{"xmin", "logical", "trigger"} {
		s := d.stream(mode, mode)
		cost("first copy of 1,000 tables, "+mode, s.syncWant(tables*101).Duration, dump, "", "pg_dump")
		s.syncWant(0)
		before := scans()
		cost("sync with nothing changed, "+mode, s.syncWant(0).Duration, dump, "", "pg_dump")
		report("  a table was scanned", fmt.Sprint(scans() != before), "", "", "false", "")
		d.exec("update t7 set v = '" + mode + "' where id = 1")
		cost("sync with one row changed, "+mode, s.syncWant(1).Duration, dump, "", "pg_dump")
		timed(s.command("teardown", "--yes"))
	}
}
