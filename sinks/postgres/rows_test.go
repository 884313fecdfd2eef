package postgres_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
)

func TestChangesAreCoalescedByKey(t *testing.T) {
	eachSize(t, func(t *testing.T, rows string) {
		r := newRig(t, `create table t (v text, id int, part text, primary key (part, id)); create table only_key (id int primary key);
			insert into t select 'a', i, 'p' from `+rows+`; insert into only_key select i from `+rows)
		r.copy("t", "only_key")
		r.has(keysSQL, "only_key PRIMARY KEY (id)", "t PRIMARY KEY (part, id)")
		r.write(
			r.update("t", "v = 'b'"), r.remove("t", "id % 2 = 0"),
			r.insert("t", "select 'c', i, 'p' from "+rows+" where i % 4 = 0"),
			r.insert("t", "select 'd', i, 'q' from "+rows), r.update("t", "v = null where id % 3 = 0"),
			r.remove("t", "part = 'q' and id % 5 = 0"), r.update("only_key", "id = id"), r.remove("only_key", "id = 1"))
		r.same("t", "only_key")
		r.write(r.insert("t", "values ('lost', 0, 'p')"), r.truncate("t"), r.records(event.Insert, "t", "select 'kept', 1, 'p'"))
		r.has("select v from t", "kept")
	})
}

func TestRandomChangesEndEqual(t *testing.T) {
	for _, options := range []string{"", "#soft-delete"} {
		r := newRig(t, `create table t (id int primary key, v float8); create table bag (n int, j json)`)
		r.url += options
		r.write(r.schema("t", "bag"))
		random := rand.New(rand.NewPCG(1, 2))
		for range 25 {
			var parts [][]event.Record
			for range random.IntN(8) {
				low := random.IntN(900)
				span := fmt.Sprintf("between %d and %d", low, low+[]int{0, 5, 600}[random.IntN(3)])
				switch random.IntN(6) {
				case 0:
					parts = append(parts, r.insert("t", "select i, random() from generate_series(0, 1500) i where i "+span+" on conflict do nothing"))
				case 1:
					parts = append(parts, r.update("t", "v = random() where id "+span))
				case 2:
					parts = append(parts, r.remove("t", "id "+span))
				case 3:
					parts = append(parts, r.records(event.Snapshot, "t", "select * from public.t where id "+span))
				case 4:
					parts = append(parts, r.insert("bag", "select nullif(i % 7, 0), '{}' from generate_series(0, 1500) i where i "+span))
				default:
					parts = append(parts, r.remove("bag", "random() < 0.3"))
				}
			}
			r.write(parts...)
		}
		r.flush()
		if options != "" {
			r.replica.Exec("delete from t where pgwake_deleted_at is not null; delete from bag where pgwake_deleted_at is not null")
		}
		r.same("t", "bag")
	}
}

func TestALoadMayRepeatKeys(t *testing.T) {
	eachSize(t, func(t *testing.T, rows string) {
		r := newRig(t, "create table t (id int primary key, v text); insert into t select i, repeat('a', 900) from "+rows)
		r.write(r.firstCopy("t"))
		r.has(keysSQL)
		r.update("t", "v = 'b'")
		r.writeOpen(r.all(event.Snapshot, "t"))
		r.update("t", "v = 'c' where id % 2 = 0")
		r.write(r.records(event.Snapshot, "t", "select * from public.t where v = 'c'"))
		r.close()
		r.flush()
		r.same("t")
		r.has(keysSQL, "t PRIMARY KEY (id)")
	})
}

func TestAReplicaOutOfStepIsMended(t *testing.T) {
	eachSize(t, func(t *testing.T, rows string) {
		r := newRig(t, "create table t (id int primary key, v text); insert into t select i, 'a' from "+rows)
		r.copy("t")
		r.replica.Exec("delete from t where id in (1, 2); insert into t values (-1, 'stray'), (-99999, 'stray')")
		r.write(r.remove("t", "id = 2"), r.update("t", "v = 'b'"), r.insert("t", "select -i, 'c' from "+rows),
			r.records(event.Delete, "t", "values (-99999, null), (99999, null)"))
		r.same("t")
	})
}

func TestKeysThatAreEqualButSpelledAnew(t *testing.T) {
	for _, options := range []string{"", "#soft-delete"} {
		r := newRig(t, `create extension citext; create type kind as enum ('x'); create domain kinded as kind;
			create table t (n numeric, c citext, k kinded, primary key (n, c, k)); insert into t values (1.0, 'ada', 'x')`)
		r.url += options
		r.copy("t")
		r.write(r.remove("t", "true"), r.insert("t", "values (1.00, 'ada', 'x')"))
		r.same("t")
		r.write(r.remove("t", "true"), r.insert("t", "values (1.000, 'Ada', 'x')"), r.remove("t", "true"),
			r.insert("t", "values (1, 'aDa', 'x')"), r.remove("t", "true"), r.insert("t", "values (1.00, 'ada', 'x')"))
		r.same("t")
		r.write(r.remove("t", "true"), r.insert("t", "values (1.00, 'ADA', 'x')"))
		r.same("t")
	}
}

func TestOneTwinIsDeleted(t *testing.T) {
	r := newRig(t, `create table t (n int, j json, p point, s text, x numeric); create table nothing ();
		insert into t select null, '{"a": 1}', '(1,2)', '', 1.0 from generate_series(1, 3);
		insert into t values (null, '{"a": 1}', '(1,2)', null, 1.0), (null, '{"a": 1}', '(1,2)', '', 1.00), (1, '{"a":1}', null, '', 1);
		insert into nothing select from generate_series(1, 300)`)
	r.copy("t", "nothing")
	r.same("t", "nothing")
	r.write(r.remove("t", "ctid = '(0,3)'"))
	r.same("t")
	r.write(r.remove("t", "ctid in ('(0,1)', '(0,2)', '(0,6)')"), r.records(event.Delete, "nothing",
		"with gone as (delete from public.nothing where ctid in ('(0,1)', '(0,2)') returning 1) select from gone"))
	r.same("t", "nothing")
}

func TestSoftDeletes(t *testing.T) {
	r := newRig(t, "create table t (id int primary key, v text); insert into t values (1, 'a'), (2, 'a'), (3, 'a')")
	r.copy("t")
	r.close()
	r.url += "#soft-delete=gone"
	const state = "select concat_ws(' ', id, v, case when gone is not null then 'gone' end) from t order by id"
	r.write(r.update("t", "v = 'b' where id = 1"), r.remove("t", "id < 3"), r.insert("t", "values (4, 'brief')"), r.remove("t", "id = 4"))
	r.has(state, "1 b gone", "2 a gone", "3 a", "4 brief gone")
	r.write(r.insert("t", "values (5, 'e')"), r.truncate("t"), r.insert("t", "values (2, 'back')"))
	r.has(state, "1 b gone", "2 back", "3 a gone", "4 brief gone", "5 e gone")
	relation, err := r.readBack().Relation(t.Context(), r.shapes["t"])
	require.NoError(t, err)
	r.has("select v from "+relation, "back")

	// Deleted rows have no value for a new key.
	r.exec("delete from t where id <> 2; alter table t drop constraint t_pkey, add code serial primary key")
	r.write(r.firstCopy("t")[:1], r.truncate("t"), r.all(event.Snapshot, "t"))
	r.has(state, "2 back")
	r.has("select count(*) from t_pgwake_1", "5")

	r.close()
	r.url = r.replica.URL
	r.refused("#soft-delete=")
}
