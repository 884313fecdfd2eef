package postgres_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
)

const twoRows = "create table t (id int primary key, a text, b text); insert into t values (1, 'a1', 'b1'), (2, 'a2', 'b2');"

// void raises a column's epoch in a schema record.
func void(records []event.Record, position int) []event.Record {
	records[0].Shape.Columns[position].Epoch++
	return records
}

func TestColumnsChange(t *testing.T) {
	r := newRig(t, twoRows)
	r.copy("t")
	before := r.update("t", "a = 'before' where id = 1")
	r.exec(`alter table t add five text[] not null default '{it''s,\\5}', add u uuid not null default gen_random_uuid()`)
	added, fill := r.schema("t"), `{it's,"\\5"}`
	added[0].Shape.Columns[3].Fill = &fill
	r.write(before, added)
	r.has("select concat_ws(' ', a, five, u) from t order by id", "before "+fill, "a2 "+fill)
	r.write(r.all(event.Update, "t"))
	r.same("t")

	r.exec("alter table t rename a to x; alter table t rename b to a; alter table t rename x to b; alter table t drop u, drop five, add five int")
	r.close()
	r.write(r.schema("t"), r.schema("t"))
	r.same("t")
	r.has(columnsOf("t"), "id integer", "b text", "a text", "five integer")

	r.exec("alter table t alter id type bigint, alter a type varchar(9)")
	r.write(r.schema("t"))
	r.same("t")
	r.exec("alter table t alter b type int using length(b)")
	r.write(void(r.schema("t"), 1), r.all(event.Update, "t"))
	r.same("t")
	r.has(columnsOf("t"), "id bigint", "b integer", "a character varying(9)", "five integer")
	r.has(keysSQL, "t PRIMARY KEY (id)")
}

func TestDDLInTheMiddleOfALoad(t *testing.T) {
	r := newRig(t, twoRows)
	r.write(r.firstCopy("t"))
	r.update("t", "a = 'later'")
	r.write(r.all(event.Snapshot, "t"))
	r.exec("alter table t rename id to n; alter table t alter n type numeric")
	r.write(r.schema("t"))
	r.flush()
	r.same("t")
}

func TestKeyChanges(t *testing.T) {
	for _, truncateFirst := range []bool{true, false} {
		r := newRig(t, twoRows)
		r.copy("t")
		afresh := func(ddl string, voidKey bool, keys ...string) {
			t.Helper()
			r.exec(ddl)
			first, second := r.truncate("t"), r.schema("t")
			if voidKey {
				void(second, 1)
			}
			if !truncateFirst {
				first, second = second, r.truncate("t")
			}
			r.write(first)
			r.write(second, r.all(event.Snapshot, "t"))
			r.flush()
			r.same("t")
			r.has(keysSQL, keys...)
		}
		afresh("alter table t drop constraint t_pkey, alter id drop not null, add primary key (a); update t set id = null", false, "t PRIMARY KEY (a)")
		afresh("alter table t alter a type int using substr(a, 2)::int", true, "t PRIMARY KEY (a)")
		afresh("alter table t drop a; insert into t table t", false)
		afresh("alter table t add k serial primary key", false, "t PRIMARY KEY (k)")
	}
}

func TestTablesMove(t *testing.T) {
	r := newRig(t, `create table a (id int primary key); create table b (id int primary key, v text); create table old (id int primary key);
		insert into a values (1); insert into b values (2, 'b'); insert into old values (3)`)
	r.copy("a", "b", "old")
	before := r.insert("b", "values (20, 'before')")
	r.exec("alter table a rename to x; alter table b rename to a; alter table x rename to b")
	r.write(before, r.schema("a"))
	r.close()
	r.write(r.schema("b"), r.insert("b", "values (10)"))
	r.same("a", "b")

	r.exec("drop table old; alter table b rename to old; create table b (fresh int)")
	r.write(r.dropped("old"), r.schema("b", "old"))
	r.same("old", "b")
	r.has("table old_pgwake_1", "3")

	r.exec("create schema s; create table s.a (id int primary key)")
	r.copy("s.a")
	r.exec("drop table s.a; alter table a set schema s")
	r.write(r.dropped("s.a"), r.schema("s.a"))
	r.same("s.a")
	r.has(tablesSQL, "public.b", "public.old", "public.old_pgwake_1", "s.a", "s.a_pgwake_1")

	r.replica.Exec("create table mine ()")
	r.exec("alter table b rename to mine")
	r.refused("pgwake did not make", r.schema("mine"))
}

func TestDropAndRecreate(t *testing.T) {
	for _, sameNumber := range []bool{true, false} {
		r := newRig(t, twoRows)
		r.copy("t")
		r.replica.Exec("create view ids as select id from t")
		number := r.shapes["t"].Table
		r.write(r.dropped("t"))
		r.has("select count(*) from t", "2")
		r.exec("drop table t; create table t (b int primary key, id int, c text); insert into t values (7, null, 'c')")
		records := r.firstCopy("t")
		if sameNumber {
			r.shapes["t"].Table = number
			r.write(r.truncate("t"))
		}
		r.write(records)
		r.flush()
		r.same("t")
		r.has(columnsOf("t"), "id integer", "b integer", "c text")
		r.has(keysSQL, "t PRIMARY KEY (b)")
		holdings, err := r.readBack().Holdings(t.Context())
		require.NoError(t, err)
		require.Equal(t, []*event.Shape{r.shapes["t"]}, holdings.Tables)
		require.Empty(t, holdings.Dropped)
	}
}

const (
	moods = `create type mood as enum ('sad', 'ok'); create domain felt as mood; create type pair as (m mood, n int);
		create table a (id int primary key, m mood); create table b (id int primary key, m felt[], p pair);
		insert into a values (1, 'sad'), (2, 'ok'); insert into b values (1, '{sad,ok}', '(ok,1)');`
	labelsSQL = "select enum_range(null::mood)::text"
	typesSQL  = `select typname from pg_type y where typnamespace = 'public'::regnamespace and typarray <> 0
		and not exists (select from pg_class where oid = y.typrelid and relkind <> 'c') order by 1`
)

func TestEnumLabelsChangeInPlace(t *testing.T) {
	r := newRig(t, moods)
	r.copy("a", "b")
	r.replica.Exec("create view v as select m from a") // It would block a conversion.
	r.exec("alter type mood add value 'glad'; alter type mood add value 'low' before 'sad'; alter type mood rename value 'ok' to 'fine'")
	r.write(r.schema("a", "b"), r.insert("a", "values (3, 'glad')"))
	r.same("a", "b")
	r.has(labelsSQL, "{low,sad,fine,glad}")

	r.exec("alter type mood rename value 'sad' to 'x'; alter type mood rename value 'fine' to 'sad'; alter type mood rename value 'x' to 'fine'")
	r.write(r.schema("a"))
	r.close()
	r.write(r.schema("b"))
	r.same("a", "b")

	r.exec("alter type mood rename to feeling")
	r.write(r.schema("a", "b"), r.insert("b", "values (2, '{low}')"))
	r.same("a", "b")
	r.has(typesSQL, "feeling", "felt", "pair")
}

func TestEnumLabelInsideAnOpenTransaction(t *testing.T) {
	r := newRig(t, moods)
	r.copy("a", "b")
	r.writeOpen(r.insert("a", "values (3, 'ok')"))
	r.exec("alter type mood rename value 'ok' to 'fine'; alter type mood add value 'ok'")
	r.writeOpen(r.schema("a"), r.insert("a", "values (4, 'ok')"))
	r.write(r.schema("b"), r.insert("b", "values (2, '{ok}', '(ok,2)')"))
	r.same("a", "b")
	r.has(labelsSQL, "{sad,fine,ok}")
	r.has(typesSQL, "felt", "mood", "pair")
}

func TestTypesAreRecreated(t *testing.T) {
	r := newRig(t, moods+"create type span as range (subtype = int); create table c (s span); insert into c values ('[1,2)')")
	r.copy("a", "b", "c")
	r.exec(`alter type mood rename to mood_old; create type mood as enum ('up', 'ok');
		alter table a alter m type mood using (case m when 'sad' then 'up' else 'ok' end)::mood`)
	r.write(void(r.schema("a"), 1), r.all(event.Update, "a"))
	r.write(r.schema("b"))
	r.same("a", "b")
	r.has(labelsSQL, "{up,ok}")

	r.exec("alter type pair drop attribute m, add attribute x text, add attribute y text")
	r.write(void(r.schema("b"), 2), r.all(event.Update, "b"))
	r.exec("alter type pair rename attribute n to count")
	r.write(r.schema("b"))
	r.same("b")
	r.has("select (p).count from b", "1")

	r.exec("drop type span cascade; create type span as range (subtype = text); alter table c add s span default '[a,b)'")
	r.write(r.truncate("c"), r.firstCopy("c"))
	r.same("c")
}

func TestOIDsMeanNothing(t *testing.T) {
	r := newRig(t, moods)
	r.copy("a")
	number := r.shapes["a"].Table
	r.replica.Exec("create view v as select m from a")
	records := r.schema("a")
	shape := records[0].Shape
	shape.OID, shape.Table, shape.Columns[1].Attnum = 1, number, 9
	enum := shape.Columns[1].Type
	enum.OID++
	enum.Labels[0].OID, enum.Labels[1].OID = enum.Labels[1].OID, enum.Labels[0].OID
	r.write(records)
	r.same("a")
}

func TestManyTablesInOneBatch(t *testing.T) {
	r := newRig(t, "do $$ begin for i in 1..150 loop execute format('create table t%s as select 1 id', i); end loop; end $$")
	var names []string
	for i := range 150 {
		names = append(names, fmt.Sprint("t", i+1))
	}
	r.replica.Exec("create table t150 as select 0 id")
	batch := r.batch(r.firstCopy(names...))
	held, err := r.open().Write(t.Context(), batch)
	require.ErrorContains(t, err, "did not put there")
	require.EqualValues(t, 200, held, "the first hundred tables are committed")
	r.close()
	r.replica.Exec("truncate t150")
	batch.Records = batch.Records[held:]
	_, err = r.open().Write(t.Context(), batch)
	require.NoError(t, err)
	r.same("t1", "t100", "t101", "t150")
}
