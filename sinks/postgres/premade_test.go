package postgres_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/pgtest"
)

func TestTablesWithRowsNeedAdopting(t *testing.T) {
	r := newRig(t, twoRows+"create table bag as select 1 n")
	r.replica.Exec("create table t (id bigint, a text, note text default 'mine'); insert into t values (9, 'theirs'); create table bag as select 1 n")
	r.schema("t")
	r.refused("#adopt", r.truncate("t"))
	r.has("select a from t", "theirs")
	r.has("select count(*) from pg_namespace where nspname = 'pgwake'", "0")
	r.url += "#adopt"
	r.copy("t", "bag")
	r.same("t", "bag")
	r.has(columnsOf("t"), "id bigint", "a text", "note text", "b text")
	r.has("select distinct note from t", "mine")
}

func TestTheSourceItselfIsRefused(t *testing.T) {
	server := pgtest.New(t)
	db := server.Database(t)
	r := rigOn(t, db, db, "create type mood as enum ('ok'); create table t (id serial primary key, m mood); create schema s; create table s.u (like t including all)")
	r.url = db.Via(pgtest.NewProxy(t, server.Addr()).Addr()) + "#adopt"
	r.refused("the source table itself", r.schema("t"))

	// Another schema will do, and the source's type and sequence are left alone.
	r.url = db.URL + "#schema=s:copy&sequences"
	stale := r.schema("s.u")
	r.write(stale, r.insert("s.u", "values (50, 'ok')"))
	r.exec("alter type mood add value 'new'")
	r.write(r.schema("s.u"))
	r.write(stale)
	r.flush()
	r.has("select m from copy.u", "ok")
	r.has(labelsSQL, "{ok,new}")
	r.has("select is_called from t_id_seq", "f")
}

func TestThePrimaryOfAStandbySourceIsRefused(t *testing.T) {
	server := pgtest.New(t)
	db := server.Database(t)
	r := rigOn(t, db, db, "create table t (id int)")
	r.source = db.On(server.Standby(t))
	r.refused("the source table itself", r.schema("t"))
}

func TestIdentityAndGeneratedColumns(t *testing.T) {
	eachSize(t, func(t *testing.T, rows string) {
		const ddl = `create table t (id int generated always as identity primary key deferrable, n int generated always as identity,
			v int not null, twice int generated always as (v * 2) stored);`
		r := newRig(t, ddl+"insert into t (v) select i from "+rows+"; delete from t where id = 1")
		r.replica.Exec(ddl)
		r.copy("t")
		r.write(r.update("t", "v = v + 1, n = default"), r.all(event.Snapshot, "t"))
		r.exec("alter table t alter v drop not null")
		r.write(r.schema("t"), r.insert("t", "(v) values (null)"), r.remove("t", "id = 2"))
		r.same("t")
	})
}

func TestPartitionedTables(t *testing.T) {
	const ddl = `create table t (id int primary key, v text) partition by hash (id); create table bag (id int) partition by hash (id);
		create table t0 partition of t for values with (modulus 2, remainder 0); create table t1 partition of t for values with (modulus 2, remainder 1);
		create table b0 partition of bag for values with (modulus 2, remainder 0); create table b1 partition of bag for values with (modulus 2, remainder 1);`
	r := newRig(t, ddl+"insert into t select generate_series(1, 500); insert into bag select generate_series(1, 500)")
	r.replica.Exec(ddl)
	r.copy("t", "bag")
	r.write(r.update("t", "v = 'x'"), r.remove("t", "id < 9"), r.remove("bag", "id = 1"))
	r.same("t", "bag")
}

func TestUniqueValuesAreSwapped(t *testing.T) {
	eachSize(t, func(t *testing.T, rows string) {
		r := newRig(t, "create table t (id int primary key, code int); insert into t select i, i from "+rows)
		r.replica.Exec("create table t (id int primary key, code int unique)")
		r.copy("t")
		r.write(r.update("t", "code = code + 1"))
		r.same("t")
		r.writeOpen(r.update("t", "code = 3 where id = 1"))
		r.write(r.update("t", "code = 2 where id = 2"))
		r.same("t")
		r.refused(`"t_code_key"`, r.update("t", "code = 0"))
	})
}

func TestForeignKeysAndTriggers(t *testing.T) {
	t.Run("in the replica role", func(t *testing.T) { testRules(t, true) })
	t.Run("as a plain owner", func(t *testing.T) { testRules(t, false) })
}

func TestAForeignKeyThatCannotBeLiftedIsNamed(t *testing.T) {
	const ddl = `create table parent (id int primary key); create table child (id int primary key, parent int references parent) partition by hash (id);
		create table child0 partition of child for values with (modulus 1, remainder 0);`
	r := newRig(t, ddl+"insert into parent values (1); insert into child values (1, 1)")
	r.replica.Exec(ddl)
	if r.replica.Server.Version < 18 {
		r.refused("alter table public.child drop constraint child_parent_fkey", r.firstCopy("child"))
		r.replica.Exec("alter table child drop constraint child_parent_fkey")
	}
	r.copy("child", "parent")
	r.same("child", "parent")
}

func testRules(t *testing.T, privileged bool) {
	const ddl = "create table parent (id int primary key, v text); create table child (id int primary key, parent int references parent on delete cascade);"
	r := newRig(t, ddl+"insert into parent values (1, 'a'); insert into child values (1, 1)")
	r.replica.Exec(ddl + `create table audit (id int);
		create function spoil() returns trigger language plpgsql as $$ begin new.v = 'spoilt'; return new; end $$;
		create function note() returns trigger language plpgsql as $$ begin insert into audit values (new.id); return new; end $$;
		create trigger spoil before insert or update on parent for each row execute function spoil();
		create trigger note after insert on child for each row execute function note(); alter table child enable always trigger note`)
	if privileged && r.replica.Server.Version >= 15 {
		r.replica.Admin("grant set on parameter session_replication_role to " + r.replica.Role)
	} else if privileged {
		r.url = r.replica.AdminURL
	}
	r.copy("child", "parent")
	r.write(r.truncate("parent"), r.all(event.Snapshot, "parent"))
	r.same("child", "parent")
	r.has("table audit", "1")
	r.has("select convalidated::text from pg_constraint where contype = 'f'", strconv.FormatBool(privileged))
	r.has("select tgenabled from pg_trigger where not tgisinternal order by tgname", "A", "O")
}

func TestANarrowerColumnIsNotCutShort(t *testing.T) {
	r := newRig(t, twoRows)
	r.replica.Exec("create table t (id int primary key, a varchar(1))")
	r.refused("public.t: ERROR: value too long", r.firstCopy("t"))
}

func TestAViewInTheWayIsNamed(t *testing.T) {
	r := newRig(t, twoRows)
	r.copy("t")
	r.replica.Exec("create view report as select a from t")
	r.exec("alter table t drop a")
	r.refused("view public.report depends on", r.schema("t"))
	require.Zero(t, r.sourceConns, "nothing here needs the source")
}

func TestAColumnOfTheUsersIsNotOverwritten(t *testing.T) {
	r := newRig(t, twoRows)
	r.copy("t")
	r.replica.Exec("alter table t add note text, add early int default 5; update t set note = 'mine' where id = 1")
	r.exec("alter table t add early int default 5")
	records := r.schema("t")
	records[0].Shape.Columns[3].Fill = new("5")
	r.write(records)
	r.exec("alter table t add note text")
	r.refused("values that pgwake did not put there", r.schema("t"))
	r.has("select note from t where id = 1", "mine")
	r.url += "#adopt"
	r.write(r.schema("t"))
	r.same("t")
}

func TestNoErrorQuotesAValue(t *testing.T) {
	eachSize(t, func(t *testing.T, rows string) {
		r := newRig(t, "create table t as select i id, 'secret' v from "+rows)
		r.replica.Exec(`create type k as enum (); create function loud(v text) returns bool language plpgsql
			as $$ begin raise check_violation using message = v; end $$`)
		for column, want := range map[string]string{
			"int": `invalid input syntax for type integer, in column "v"`, "k": `invalid input value for enum k, in column "v"`,
			"date": `column "v"`, "int[]": `column "v"`, "json": `column "v"`, "regclass": `column "v"`, "aclitem": `column "v"`,
			"text check (v::int > 0)": "type integer", "text check (loud(v))": "raised an error", "text check (v = '')": `"t_v_check"`,
		} {
			r.replica.Exec("drop table if exists t; create table t (id int, v " + column + ")")
			_, err := r.open().Write(t.Context(), r.batch(r.firstCopy("t")))
			require.ErrorContains(t, err, "public.t: ")
			require.ErrorContains(t, err, want)
			require.NotContains(t, err.Error(), "secret")
			r.close()
		}
	})
}

func TestAnIndexThatFailsOnAValueDoesNotLogIt(t *testing.T) {
	r := newRig(t, "create table t as select '1' v; create index on t ((v::int))")
	core, logged := observer.New(zap.WarnLevel)
	r.env.Log = zap.New(core)
	r.url += "#indexes"
	r.write(r.firstCopy("t"), r.records(event.Insert, "t", "select 'secret'"))
	r.flush()
	require.Equal(t, 1, logged.Len())
	require.NotContains(t, logged.All()[0].ContextMap()["error"], "secret")
}
