package postgres_test

import (
	"fmt"
	"testing"
)

func TestTheSinksOwnObjectsMakeWay(t *testing.T) {
	r := newRig(t, `create table t (id serial constraint own_key primary key, a text); create index by_a on t (a); create index by_both on t (a, id);
		insert into t (a) values ('a'); create table u (id int constraint u_key primary key); create table moving as select 1 n`)
	r.url += "#indexes&sequences"
	r.copy("t", "u", "moving")
	r.exec(`alter index by_a rename to by_a2; alter index by_both rename to by_both2; alter sequence t_id_seq rename to ids;
		create table t_pkey as select 1 n; create table by_a as select 2 n; create table t_id_seq as select 3 n; create table _t as select 4 n;
		alter table moving rename to u_pkey; create type by_both as (n int); create table typed (c by_both)`)
	names := []string{"t_pkey", "by_a", "t_id_seq", "_t", "typed"}
	r.write(r.schema("u_pkey"), r.firstCopy(names...), r.insert("t", "(a) values ('b')"), r.insert("u", "values (1)"))
	r.flush()
	r.same(append(names, "t", "u", "u_pkey")...)
	r.has(columnsOf("typed"), "c by_both")
	r.has("select count(*) from pg_index where indrelid = 't'::regclass", "3")
	r.has("insert into t default values returning id", "3")
}

func TestArrayTypesMakeWayForAMove(t *testing.T) {
	r := newRig(t, `create schema s; create table s.a (n int); create type s.k as enum ('k'); create table b (k s.k);
		create table x as select 1 n; create table y as select 1 n; create table _z as select 1 n; create table s.z (n int)`)
	r.copy("a", "b", "x", "y", "_z", "z")
	r.exec(`alter table s.a rename to a2; alter table x set schema s; alter table s.x rename to _a2;
		alter table s.z rename to z2; alter table s.z2 set schema public; alter table z2 rename to z;
		alter type s.k rename to k2; alter type s.k2 set schema public; alter type k2 rename to a`)
	r.write(r.schema("a2", "_a2", "z", "b"))
	r.same("a2", "_a2", "z", "_z")
	r.has(columnsOf("b"), "k a")
}

func TestMultirangesMakeWay(t *testing.T) {
	r := newRig(t, "create table early_multirange as select 1 n")
	r.copy("early_multirange")
	for _, name := range []string{"early", "late", "own"} {
		option := ""
		if r.source.Server.Version >= 14 {
			option = ", multirange_type_name = many_" + name
		}
		r.exec("create type " + name + " as range (subtype = int" + option + ")")
	}
	r.exec("create table t as select '[1,2)'::early e, '[1,2)'::late l; create table late_multirange as select 1 n; create table own_multirange as select '[1,2)'::own o")
	r.copy("t", "late_multirange", "own_multirange")
	r.same("t", "early_multirange", "late_multirange", "own_multirange")
}

func TestColumnsNamedLikeInterimOnes(t *testing.T) {
	r := newRig(t, "create table t as select 1 a, 2 b, 3 pgwake_1, 4 pgwake_renaming_0")
	r.copy("t")
	r.exec("alter table t rename a to pgwake_2; alter table t rename b to a")
	r.write(r.schema("t"))
	r.same("t")
}

func TestAnotherStreamsObjectsStay(t *testing.T) {
	const ddl = "create sequence ids; create table %s (id int primary key default nextval('ids')); insert into %[1]s select from generate_series(1, %d)"
	a := newRig(t, fmt.Sprintf(ddl, "a", 2))
	b := rigOn(t, a.source.Server.Database(t), a.replica, fmt.Sprintf(ddl, "b", 50)+"; create table a_pkey ()")
	b.env.Name, b.env.Stream = "other", "second"
	a.url += "#sequences"
	b.url += "#sequences"
	a.copy("a")
	b.copy("b")
	b.refused(`made by the stream named "default"`, b.schema("a_pkey"))
	a.has("insert into a default values returning id", "3")
	a.has("insert into b default values returning id", "51")
}
