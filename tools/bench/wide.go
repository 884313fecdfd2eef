package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"time"

	"github.com/pgwake/pgwake/tests/pgtest"
	"github.com/pgwake/pgwake/tests/sinktest"
)

func (d *database) dump() *exec.Cmd {
	return exec.Command(d.server.Bin("pg_dump"), "-d", d.url, "-f", d.path("dump"))
}

// otherTables times a copy, a backlog of updates and a poll on tables unlike orders.
func otherTables(b *bench) {
	for _, t := range []struct {
		name, columns, values string
		rows, eventsPerUpdate int
	}{
		{"uuid keys", "id uuid primary key, note text", "md5(i::text)::uuid, repeat(md5((-i)::text), 4)", b.rows, 1},
		{"text keys", "id text primary key, note text", "md5(i::text), repeat(md5((-i)::text), 4)", b.rows, 1},
		{"no key", "id bigint, note text", "i, repeat(md5((-i)::text), 4)", b.rows / 2, 2},
		{"TOASTed rows", "id bigint primary key, note text", "i, (select string_agg(md5((i * j)::text), '') from generate_series(1, 250) j)", b.rows / 50, 1},
	} {
		d := b.database(b.source, fmt.Sprintf("create table t (%s, n int); insert into t select %s, i from generate_series(1, %d) i", t.columns, t.values, t.rows))
		if t.eventsPerUpdate == 2 {
			d.exec("alter table t replica identity full")
		}
		d.quiesce()
		slot, polled := d.stream("slot", "logical"), d.stream("poll", "xmin")
		speed("first copy, "+t.name, t.rows, slot.syncWant(t.rows+1).Duration, d.toJSON("t"), "", "COPY of row_to_json")
		d.publish()
		d.exec("update t set n = -n where n % 4 = 0")
		d.quiesce()
		speed("backlog of updates, "+t.name, t.rows/4, slot.syncWant(t.rows/4*t.eventsPerUpdate).Duration, d.drain(), "", "pg_recvlogical")
		polled.sync()
		polled.sync()
		startUp := polled.sync().Duration
		d.exec("update t set n = 0 where n % 1000 = 1; delete from t where n % 10000 = 2")
		scan := d.scan("t")
		cost("poll after 0.11% changes, "+t.name, polled.sync().Duration-startUp, scan, "", "a sequential scan")
		b.clean()
	}
}

// randomKeysAtScale compares the usual number of rows with ten times as many, whose index outgrows the store's cache.
func randomKeysAtScale(b *bench) {
	var copies, backlogs, comparisons [2]usage
	for i, rows := range []int{b.rows, 10 * b.rows} {
		d := b.database(b.source, fmt.Sprintf(`create table t (id uuid, n int); insert into t select md5(i::text)::uuid, i from generate_series(1, %d) i;
			alter table t add primary key (id)`, rows))
		d.quiesce()
		s := d.stream("slot", "logical")
		copies[i] = s.syncWant(rows + 1)
		d.exec("update t set n = -n where n % 20 = 0")
		d.quiesce()
		backlogs[i] = s.syncWant(rows / 20)
		comparisons[i] = s.sync("--reconcile", "@every 1s")
		b.clean()
	}
	for _, work := range []struct {
		name string
		used [2]usage
	}{{"first copy", copies}, {"backlog", backlogs}, {"--reconcile", comparisons}} {
		cost(work.name+", ten times the uuid keys", work.used[1].Duration, work.used[0].Duration, "≈ 10", "the usual number")
		reportMemory("  memory", work.used[1])
	}
}

func smallTransactions(b *bench) {
	rows := b.rows / 10
	d := b.orders(0)
	s := d.stream("slot", "logical")
	s.sync()
	d.publish()
	d.exec("set synchronous_commit = off")
	d.exec(fmt.Sprintf("do $$ begin for i in 1..%d loop insert into orders select * from orders_between(i, i); commit; end loop; end $$", rows))
	d.quiesce()
	speed("backlog of one-row transactions", rows, s.syncWant(rows).Duration, d.drain(), "", "pg_recvlogical")
}

// repairs times what other tools do by copying again.
func repairs(b *bench) {
	d, replica := b.orders(b.rows), b.database(b.target, "")
	s := d.stream("replica", "logical", "--sink", replica.url)
	const again = "the first copy"
	first := s.sync().Duration
	touch := func() { d.exec("update orders set total = total + 1 where id % 1000 = 0") }
	cost("verify", timed(s.command("verify", "--sink", replica.url)).Duration, first, "", again)
	touch()
	d.exec("select pg_drop_replication_slot(slot_name) from pg_replication_slots")
	cost("healing a dropped slot", s.sync().Duration, first, "", again)
	for _, mode := range []string{"trigger", "xmin", "logical"} {
		touch()
		cost("migrate to "+mode, timed(s.command("migrate", "--to", mode)).Duration, first, "", again)
	}
	cost("full comparison (--reconcile)", s.sync("--reconcile", "@every 1s").Duration, first, "", again)
	touch()
	check(os.RemoveAll(s.path(s.name)))
	cost("adopting the replica", s.sync().Duration, first, "", again)
	requireEqual(d, replica)
}

func slowLink(b *bench) {
	rows := b.rows / 2
	d := b.orders(rows)
	proxy := must(pgtest.LaunchProxy(d.server.Addr()))
	defer proxy.Close()
	proxy.SetLatency(20 * time.Millisecond)
	s := d.stream("slot", "logical").through(proxy)
	speed("first copy over a 20 ms link", rows, s.syncWant(rows+1).Duration, s.toJSON("orders"), "", "COPY of row_to_json")
	d.publish()
	d.insertOrders(rows+1, 2*rows, 10_000)
	speed("slot backlog over a 20 ms link", rows, s.syncWant(rows).Duration, s.drain(), "", "pg_recvlogical")
	cost("sync with nothing changed over that link", s.syncWant(0).Duration, timed(s.dump()).Duration, "", "pg_dump")
}

func geometry(b *bench) {
	rows := b.rows / 5
	d := b.database(b.source, fmt.Sprintf(`create extension postgis; create table t (id int primary key, shape geometry(Polygon, 4326));
		insert into t select i, st_buffer(st_point(i * 7919 %% 30000 / 1000.0, i %% 9973 / 200.0), 0.002, 4) from generate_series(1::int8, %d) i`, rows))
	d.quiesce()
	baseline := d.toJSON("t")
	speed("first copy, polygons", rows, d.stream("plain", "xmin").syncWant(rows+1).Duration, baseline, "", "COPY of row_to_json")
	speed("first copy, polygons with --tiles 0-14", rows, d.stream("tiled", "xmin", "--tiles", "0-14").syncWant(rows+1).Duration, baseline, "", "COPY of row_to_json")
	speed("first copy to the tiles sink", rows, d.stream("expiry", "xmin", "--sink", "tiles:"+d.path("tiles")).sync().Duration, baseline, "", "COPY of row_to_json")
}

func otherSinks(b *bench) {
	rows := b.rows / 2
	d := b.orders(rows)
	baseline := d.toJSON("orders")
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer webhook.Close()
	kafka, nats := must(sinktest.LaunchKafka()), must(sinktest.LaunchNATS())
	defer kafka.Close()
	defer nats.Close()
	for i, sink := range []struct{ name, url string }{
		{"stdout", "stdout"}, {"file, zstd", "file:" + d.path("z.jsonl.zst")}, {"file, gzip", "file:" + d.path("g.jsonl.gz")},
		{"file, debezium", "file:" + d.path("d") + "#format=debezium"}, {"file, wal2json", "file:" + d.path("w") + "#format=wal2json"},
		{"file, cloudevents", "file:" + d.path("c") + "#format=cloudevents"},
		{"webhook", webhook.URL}, {"Kafka (kfake)", kafka.URL("orders")}, {"NATS JetStream", nats.URL("orders")},
	} {
		speed("first copy to "+sink.name, rows, d.stream(fmt.Sprint("s", i), "xmin", "--sink", sink.url).sync().Duration, baseline, "", "COPY of row_to_json")
	}
}
