package main

import (
	"fmt"
	"os"
	"time"
)

// medians takes three turns at a pair of timings, for targets that noise could decide.
func medians(turn func(name string) (ours, theirs time.Duration)) (ours, theirs time.Duration) {
	var times [2][3]time.Duration
	for i := range 3 {
		times[0][i], times[1][i] = turn(fmt.Sprint("turn", i))
	}
	return median(times[0][:]), median(times[1][:])
}

func firstCopy(b *bench) {
	d := b.orders(b.rows)
	ours, baseline := medians(func(name string) (ours, theirs time.Duration) {
		d.settle()
		theirs = d.toJSON("orders")
		s := d.stream(name, "xmin")
		defer os.Remove(s.file)
		return s.syncWant(b.rows + 1).Duration, theirs
	})
	speed("first copy to JSON lines", b.rows, ours, baseline, "≥ 1.5×", "COPY of row_to_json")

	ours, baseline = medians(func(name string) (ours, theirs time.Duration) {
		piped, replica := b.database(b.target, ordersSQL), b.database(b.target, "")
		piped.settle()
		theirs = d.pipeTo(piped, "orders")
		piped.settle()
		ours = d.stream("replica"+name, "xmin", "--sink", replica.url).sync().Duration
		requireEqual(d, replica)
		return ours, theirs
	})
	speed("first copy to Postgres", b.rows, ours, baseline, "≥ 1×", "COPY | COPY")
}

func backlog(b *bench) {
	// Apart, so that the queue's writes are not in the WAL that the others read.
	d, triggered := b.orders(0), b.orders(0)
	queue := triggered.stream("queue", "trigger")
	queue.sync()
	triggered.insertOrders(1, b.rows, 10_000)
	slot := d.stream("slot", "logical")
	slot.sync()
	d.publish()
	d.insertOrders(1, b.rows, 10_000)
	d.settle()
	baseline := d.drain()
	d.settle()
	speed("slot backlog to JSON lines", b.rows, slot.syncWant(b.rows).Duration, baseline, "≥ 2×", "pg_recvlogical")
	d.settle()
	speed("trigger queue to JSON lines", b.rows, queue.syncWant(b.rows).Duration, baseline, "≥ 2×", "pg_recvlogical")
}

func mixedChanges(b *bench) {
	each := b.rows / 10
	for _, kind := range []struct{ name, sql string }{
		{"grouped", `insert into orders select * from orders_between(%[1]d + lo, %[1]d + hi);
			update orders set status = 'done', total = total + 1 where id between lo and hi;
			delete from orders where id between %[2]d + lo and %[2]d + hi;`},
		{"interleaved", `for i in lo..hi loop
			insert into orders select * from orders_between(%[1]d + i, %[1]d + i);
			update orders set status = 'done', total = total + 1 where id = i;
			delete from orders where id = %[2]d + i; end loop;`},
	} {
		ours, baseline := medians(func(string) (ours, theirs time.Duration) { return applyChanges(b, each, kind.sql) })
		speed("mixed changes to Postgres, "+kind.name, 3*each, ours, baseline, "≥ 1.2×", "a subscription")
	}
}

// applyChanges times the replication of as many inserts, updates and deletes as each.
func applyChanges(b *bench, each int, sql string) (ours, theirs time.Duration) {
	defer b.clean()
	d := b.orders(3 * each)
	native, replica := b.database(b.target, ordersSQL), b.database(b.target, "")
	s := d.stream("replica", "logical", "--sink", replica.url)
	s.sync()
	d.pipeTo(native, "orders")
	d.publish()
	native.exec(fmt.Sprintf("create subscription native connection '%s' publication baseline with (enabled = false, create_slot = false, copy_data = false, slot_name = '%s')", d.url, d.name))
	for lo := 1; lo <= each; lo += 1000 {
		d.exec(fmt.Sprintf("do $$ declare lo int := %d; hi int := %d; begin %s end $$", lo, min(each, lo+999), fmt.Sprintf(sql, 3*each, each)))
	}
	for _, side := range []*database{d, native, replica} {
		side.settle()
	}
	// The wait for the subscription's worker to be launched is not counted.
	native.exec("alter subscription native enable")
	d.await("active from pg_replication_slots where slot_name = '" + d.name + "'")
	began := time.Now()
	native.await(fmt.Sprintf("not exists (select from orders where id = %d)", 2*each))
	theirs = time.Since(began)
	native.exec("drop subscription native")
	native.settle()
	ours = s.sync().Duration
	requireEqual(d, replica)
	requireEqual(d, native)
	return ours, theirs
}
