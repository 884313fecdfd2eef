package postgres_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/pgtest"
)

// Batches, flushes and restarts fall anywhere in a seed, among another table's
// changes and the seeded table's own schema events.
func TestASeedAmongOtherEvents(t *testing.T) {
	server := pgtest.New(t)
	for seed := range uint64(16) {
		softDelete, again, keyed := seed&1 != 0, seed&2 != 0, seed&4 != 0
		heldOpen := again && seed&8 != 0
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			ddl := "create table busy (id int primary key, n int); insert into busy values (1, 0); create table t (id int, v int);"
			if keyed {
				ddl += "alter table t add primary key (id);"
			}
			r := rigOn(t, server.Database(t), server.Database(t), ddl+"insert into t select i, i from generate_series(1, 1200) i")
			if softDelete {
				r.url += "#soft-delete"
			}
			r.copy("busy")
			random := rand.New(rand.NewPCG(seed, 1))
			var batch []event.Record
			send := func(records []event.Record) {
				batch = slices.Concat(batch, records, r.update("busy", "n = n + 1"))
				if random.IntN(3) == 0 {
					return
				}
				if heldOpen {
					r.writeOpen(batch)
					batch = nil
					return
				}
				r.write(batch)
				batch = nil
				if random.IntN(4) == 0 {
					r.flush()
				}
				if random.IntN(4) == 0 {
					r.close()
				}
			}
			if again {
				r.copy("t")
				r.exec("delete from t where id % 7 = 0; update t set v = -v")
			}
			send(r.schema("t"))
			if again {
				send(r.truncate("t"))
			}
			for chunk, change := range []string{"add w text", "", "alter v type bigint", "rename v to x"} {
				send(r.records(event.Snapshot, "t", fmt.Sprintf("select * from public.t where (id - 1) / 300 = %d", chunk)))
				if change != "" {
					r.exec("alter table t " + change)
					send(r.schema("t"))
				}
			}
			send(r.insert("t", "select generate_series(2001, 2300)"))
			if keyed {
				send(r.update("t", "w = 'later' where id % 3 = 0"))
			}
			send(r.remove("t", "id % 5 = 0"))
			r.write(batch)
			r.flush()
			if softDelete {
				r.replica.Exec("delete from t where pgwake_deleted_at is not null")
			}
			r.same("t", "busy")
		})
	}
}

func TestManySeedsAmongChangesCommitInParts(t *testing.T) {
	r := newRig(t, twoRows+"do $$ begin for i in 1..101 loop execute format('create table t%s as select 1 id', i); end loop; end $$")
	r.copy("t")
	var names []string
	for i := range 101 {
		names = append(names, fmt.Sprint("t", i+1))
	}
	const transactions = "select count(distinct xmin::text) from pgwake.replica_tables where relation <> 't'::regclass"
	r.write(r.update("t", "a = 'x'"), r.firstCopy(names...))
	r.has(transactions, "2")

	// The same events within a source transaction stay whole.
	records := slices.Concat(r.update("t", "a = 'y'"), r.schema(names...))
	for i := range records {
		records[i].TxID = 7
	}
	r.write(records)
	r.has(transactions, "1")

	// So do those within a seed that is held open.
	r.writeOpen(r.truncate("t"), r.insert("t1", "values (2)"))
	r.write(r.schema(names...), r.all(event.Snapshot, "t"))
	r.has(transactions, "1")
}

func TestALoadKeepsItsOrderWhenAColumnOfTheUsersIsFilled(t *testing.T) {
	r := newRig(t, "create table t (id int primary key, v text); insert into t select i, repeat('a', 1500) from generate_series(1, 300) i")
	r.write(r.firstCopy("t"))
	r.update("t", "v = 'b'")
	r.write(r.all(event.Snapshot, "t"))
	r.close()
	r.replica.Exec("alter table t add n int")
	r.exec("alter table t add n int")
	r.write(r.schema("t"))
	r.flush()
	r.same("t")
}
