package main

import (
	"fmt"
	"os"
	"time"
)

// medians takes a pair of timings three times, where one noisy run could pass or fail a target.
func medians(turn func(name string) (ours, theirs time.Duration)) (ours, theirs time.Duration) {
	var ourTimes, theirTimes [3]time.Duration
	for i := range 3 {
		ourTimes[i], theirTimes[i] = turn(fmt.Sprint("turn", i))
	}
	return median(ourTimes[:]), median(theirTimes[:])
}

func firstCopy(b *bench) {
	d := b.orders(b.rows)
	ours, baseline := medians(func(name string) (ours, theirs time.Duration) {
		d.quiesce()
		theirs = d.toJSON("orders")
		s := d.stream(name, "xmin")
		defer os.Remove(s.file)
		return s.syncWant(b.rows + 1).Duration, theirs
	})
	speed("first copy to JSON lines", b.rows, ours, baseline, "≥ 1.5×", "COPY of row_to_json")

	ours, baseline = medians(func(name string) (ours, theirs time.Duration) {
		piped, replica := b.database(b.target, ordersSQL), b.database(b.target, "")
		piped.quiesce()
		theirs = d.pipeTo(piped, "orders")
		piped.quiesce()
		ours = d.stream("replica"+name, "xmin", "--sink", replica.url).sync().Duration
		requireEqual(d, replica)
		return ours, theirs
	})
	speed("first copy to Postgres", b.rows, ours, baseline, "≥ 1×", "COPY | COPY")
}

func backlog(b *bench) {
	// The queue is filled first and in a database of its own, so that the slots do not read its WAL.
	d, triggered := b.orders(0), b.orders(0)
	queue := triggered.stream("queue", "trigger")
	queue.sync()
	triggered.insertOrders(1, b.rows, 10_000)
	slot := d.stream("slot", "logical")
	slot.sync()
	d.publish()
	d.insertOrders(1, b.rows, 10_000)
	d.quiesce()
	baseline := d.drain()
	d.quiesce()
	speed("slot backlog to JSON lines", b.rows, slot.syncWant(b.rows).Duration, baseline, "≥ 2×", "pg_recvlogical")
	d.quiesce()
	speed("trigger queue to JSON lines", b.rows, queue.syncWant(b.rows).Duration, baseline, "≥ 2×", "pg_recvlogical")
}

func mixedChanges(b *bench) {
	n := b.rows / 10
	for _, kind := range []struct{ name, sql string }{
		{"grouped", `insert into orders select * from orders_between(%[1]d + lo, %[1]d + hi);
			update orders set status = 'done', total = total + 1 where id between lo and hi;
			delete from orders where id between %[2]d + lo and %[2]d + hi;`},
		{"interleaved", `for i in lo..hi loop
			insert into orders select * from orders_between(%[1]d + i, %[1]d + i);
			update orders set status = 'done', total = total + 1 where id = i;
			delete from orders where id = %[2]d + i; end loop;`},
	} {
		ours, baseline := medians(func(string) (ours, theirs time.Duration) { return applyChanges(b, n, kind.sql) })
		speed("mixed changes to Postgres, "+kind.name, 3*n, ours, baseline, "≥ 1.2×", "a subscription")
	}
}

// applyChanges times the replication of n inserts, n updates and n deletes.
func applyChanges(b *bench, n int, sql string) (ours, theirs time.Duration) {
	defer b.clean()
	d := b.orders(3 * n)
	native, replica := b.database(b.target, ordersSQL), b.database(b.target, "")
	s := d.stream("replica", "logical", "--sink", replica.url)
	s.sync()
	d.pipeTo(native, "orders")
	d.publish()
	native.exec(fmt.Sprintf("create subscription native connection '%s' publication baseline with (enabled = false, create_slot = false, copy_data = false, slot_name = '%s')", d.url, d.name))
	for lo := 1; lo <= n; lo += 1000 {
		d.exec(fmt.Sprintf("do $$ declare lo int := %d; hi int := %d; begin %s end $$", lo, min(n, lo+999), fmt.Sprintf(sql, 3*n, n)))
	}
	for _, side := range []*database{d, native, replica} {
		side.quiesce()
	}
	// The wait for the subscription's worker to be launched is not counted.
	native.exec("alter subscription native enable")
	d.await("active from pg_replication_slots where slot_name = '" + d.name + "'")
	began := time.Now()
	native.await(fmt.Sprintf("not exists (select from orders where id = %d)", 2*n))
	theirs = time.Since(began)
	native.exec("drop subscription native")
	native.quiesce()
	ours = s.sync().Duration
	requireEqual(d, replica)
	requireEqual(d, native)
	return ours, theirs
}
