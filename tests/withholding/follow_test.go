package withholding_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/rig"
)

func TestARuleFollowsItsData(t *testing.T) {
	eachMode(t, func(t *testing.T, s stream) {
		s.Flags = append(s.Flags, "--redact", "users.email", "--redact", "people.ssn")
		s.Exec(`create table users (id int primary key, email text) partition by range (id);
			create table users_2025 (email text, id int not null); alter table users attach partition users_2025 for values from (0) to (10);
			create table people (id int primary key, ssn text, name text); create table contacts (id int primary key, email text);
			insert into users values (1, 'Zq7Secret'); insert into people values (1, 'Zq7Secret', 'a'); insert into contacts values (1, 'plain')`)
		s.sync()
		for _, step := range []struct{ sql, to, table, row string }{
			{"alter table users detach partition users_2025; alter table users_2025 rename email to mail; alter table users_2025 rename to old",
				"public.old.mail", "old", `{"id":1,"mail":"REDACTED"}`},
			{"create table staff () inherits (people); insert into staff values (2, 'Zq7Secret', 'b')",
				"public.staff.ssn", "staff", `{"id":2,"name":"b","ssn":"REDACTED"}`},
			{"create table spare as table only people", "public.spare.ssn", "spare", `{"id":1,"name":"a","ssn":"REDACTED"}`},
			{"create table people_new as select id, ssn from only people", "public.people_new.ssn", "people_new", `{"id":1,"ssn":"REDACTED"}`},
			{"alter table people_new add short text generated always as (left(ssn, 9)) stored",
				"public.people_new.short", "people_new", `{"id":1,"short":"REDACTED","ssn":"REDACTED"}`},
			{"create table kept as table old; drop table old", "public.kept.mail", "kept", `{"id":1,"mail":"REDACTED"}`},
			{"alter table spare rename ssn to number", "public.spare.number", "spare", `{"id":1,"name":"a","number":"REDACTED"}`},
		} {
			s.Exec(step.sql)
			require.Contains(t, s.sync(), "also applies to "+step.to, step.sql)
			s.rows(step.table, step.row)
		}
		require.NotContains(t, s.sync(), "also applies")
		s.rows("contacts", `{"email":"plain","id":1}`)
	})
}

func TestFiltersAndExclusionsFollowTheirRows(t *testing.T) {
	eachMode(t, func(_ *testing.T, s stream) {
		s.Flags = append(s.Flags, "--filter", "orders:id = 1", "--exclude-table", "audit", "--exclude-table", "*_new")
		s.Exec(`create table orders (id int primary key, v text) partition by list (id); create table orders_1 partition of orders default;
			create table audit (id int, v text) partition by list (id); create table audit_1 partition of audit for values in (1);
			create table audit_2 partition of audit for values in (2); create table items_new (id int primary key);
			insert into orders values (1, 'a'), (2, 'Zq7Secret'); insert into audit values (1, 'Zq7Secret'), (2, 'Zq7Secret'); insert into items_new values (1)`)
		s.sync()
		s.Exec(`alter table orders detach partition orders_1; alter table audit detach partition audit_1; alter table audit rename to history;
			alter table items_new rename to items`)
		s.sync()
		s.rows("orders_1", `{"id":1,"v":"a"}`)
		s.rows("items", `{"id":1}`)
	})
}

func TestAnAllowlistHoldsThroughMigrations(t *testing.T) {
	eachMode(t, func(t *testing.T, s stream) {
		s.Exec("create table t (id int primary key, name text, token text); insert into t values (1, 'a', 'Zq7Secret')")
		s.refused([]string{"--column", "t.name"}, "part of the key")
		s.refused([]string{"--column", "t.id,t.nmae"}, "did you mean t.name")
		s.Flags = append(s.Flags, "--column", "t.id", "--column", "t.name")
		s.sync()
		s.Exec("alter table t add added text default 'Zq7Secret'; insert into t values (2, 'b', 'Zq7Secret', 'Zq7Secret'); create table t_backup as table t")
		s.sync()
		s.rows("t", `{"id":1,"name":"a"}`, `{"id":2,"name":"b"}`)
		s.rows("t_backup", `{"id":1,"name":"a"}`, `{"id":2,"name":"b"}`)
		require.Contains(t, s.Must("verify", "--sink", s.replica.URL).Stdout, "public.t: not compared, as masked or excluded: token, added")

		s.Exec("delete from t where id = 2; alter table t rename name to label; alter table t rename token to name")
		s.sync()
		s.rows("t", `{"id":1,"label":"a"}`)
		// A key that may not be sent leaves the table without one.
		s.Exec("alter table t replica identity full; alter table t drop constraint t_pkey, add primary key (name); update t set label = 'c'")
		s.sync()
		s.rows("t", `{"id":1,"label":"c"}`)
	})
}

func TestColumnGrantsSuffice(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, owner *rig.Rig) {
		owner.Exec(`create table t (id int primary key, n int, password text); insert into t values (1, 1, 'Zq7Secret'), (2, 2, 'Zq7Secret');
			create table parted (id int primary key, password text) partition by list (id); create table part partition of parted default;
			create publication pgwake_default for table only t, only part`)
		reader := owner.NewRole()
		owner.Admin(`alter role ` + reader.Role + ` replication; create schema pgwake_default authorization ` + reader.Role + `;
			grant trigger on t, part to ` + reader.Role + `; grant select (id) on t, parted to ` + reader.Role)
		s := newStream(rig.New(t, reader, owner.Mode))
		s.Flags = append(s.Flags, "--exclude-column", "*.password")
		s.refused(nil, "GRANT SELECT (xmin, ctid, tableoid)")
		owner.Exec("grant select (xmin, ctid, tableoid) on t, parted to " + reader.Role)
		s.refused(nil, `GRANT SELECT ("n") ON "public"."t"`, "--exclude-column")
		owner.Exec("grant select (n) on t to " + reader.Role)
		s.sync()

		owner.Exec("update t set n = 5 where id = 1; delete from t where id = 2; insert into parted values (1, 'Zq7Secret')")
		owner.Exec("vacuum full")
		s.sync()
		s.rows("t", `{"id":1,"n":5}`)
		s.rows("parted", `{"id":1}`)
		require.Equal(t, string(s.Mode), s.Methods()["public.t"])
		s.Must("verify", "--sink", s.replica.URL)
	})
}

func TestErrorsQuoteNoValue(t *testing.T) {
	eachMode(t, func(t *testing.T, s stream) {
		s.Exec(`create table u (id int primary key, ssn text); insert into u values (1, '1');
			create function shout(text) returns bool language plpgsql as $$ begin raise insufficient_privilege using message = $1; end $$`)
		s.Flags = append(s.Flags, "--redact", "u.ssn", "--filter", "u:ssn::int > 0")
		s.sync()
		s.Exec("insert into u values (2, 'Zq7Secret')")
		s.refused(nil, "invalid input syntax for type integer", "--filter")
		require.NotContains(t, s.Must("status", "--json").Stdout, secret)

		s.Exec("delete from u where id = 2; create table v (id int primary key, ssn text); insert into v values (1, 'Zq7Secret')")
		s.sync()
		for _, where := range []string{"ssn::date > '2000-01-01'", "ssn::regclass is null", "public.shout(ssn)"} {
			result := s.Pgwake("backfill", "--table", "v", "--where", where)
			require.Equal(t, 1, result.Status, where)
			require.Contains(t, result.Stderr, "check its --where")
			s.requireNoLeak(result.Stderr)
		}
	})
}

func TestAColumnToBeWithheldNeverEntersTheQueue(t *testing.T) {
	rig.In(t, []event.Mode{event.Trigger}, func(t *testing.T, r *rig.Rig) {
		s := newStream(r)
		s.Flags = append(s.Flags, "--redact", "people.ssn", "--column", "listed.id")
		s.Exec("create table people (id int primary key, ssn text); create table listed (id int primary key)")
		s.sync()
		s.Exec(`alter table people add copy text generated always as (ssn || '!') stored, add twice int generated always as (id * 2) stored;
			insert into people values (1, 'Zq7Secret'); alter table listed add added text; insert into listed values (1, 'Zq7Secret')`)
		require.ElementsMatch(t, []string{"(1,,,)", "(1,)"}, s.Strings("select data from pgwake_default.queue_0 union all select data from pgwake_default.queue_1"))
		s.sync()
		s.Exec("insert into people values (2)")
		s.sync()
		s.rows("people", `{"copy":"REDACTED","id":1,"ssn":"REDACTED","twice":2}`, `{"copy":"REDACTED","id":2,"ssn":"REDACTED","twice":4}`)
		for _, gap := range s.Status().Gaps {
			require.Equal(t, "public.people", gap.Table, "a column that is not listed changes nothing")
		}
	})
}

func TestRulesFollowMigrationsThatLeaveLittleTrace(t *testing.T) {
	eachMode(t, func(_ *testing.T, s stream) {
		s.Flags = append(s.Flags, "--table", "*", "--table", "seen", "--redact", "users.email", "--filter", "logs:ok", "--exclude-table", "audit")
		s.Exec(`create table users (id int primary key, name text, email text); insert into users values (1, 'a', 'Zq7Secret');
			create table logs (ok bool, line text) partition by list (ok); create table audit (what text); insert into audit values ('Zq7Secret');
			create view shown as select email from users; create materialized view seen as table shown; create table users_2 (id int)`)
		s.sync()
		s.rows("seen", `{"email":"REDACTED"}`)
		for _, step := range []struct{ sql, table, row string }{
			{"alter table users_2 add name text, add email text; insert into users_2 table users", "users_2", `{"email":"REDACTED","id":1,"name":"a"}`},
			{"create table x as select id, name, email mail from users; drop table users cascade; alter table x rename to users",
				"users", `{"id":1,"mail":"REDACTED","name":"a"}`},
			{"drop table users_2, users; create table other (n int); insert into other values (1)", "other", `{"n":1}`},
			{"create table users as select 2 id, 'Zq7Secret' mail", "users", `{"id":2,"mail":"REDACTED"}`},
			{`create table today partition of logs default; insert into logs values (true, 'a'), (false, 'Zq7Secret');
				alter table logs detach partition today; create table audit_backup as table audit`, "today", `{"line":"a","ok":true}`},
		} {
			s.Exec(step.sql)
			s.sync()
			s.rows(step.table, step.row)
		}
	})
}

func TestOneTablesAllowlistNeverWidensAnothers(t *testing.T) {
	eachMode(t, func(_ *testing.T, s stream) {
		s.Flags = append(s.Flags, "--column", "users.id,users.email,staff.id,staff.name,tags.id")
		s.Exec(`create table users (id int, name text, email text); create table staff (like users); create table tags (id int);
			insert into users values (1, 'Zq7Secret', 'e'); insert into staff values (2, 'n', 'Zq7Secret')`)
		s.sync()
		s.Exec(`create table x as table staff; drop table staff; alter table x rename to staff;
			create table either as table staff; create table goods as select 1 id, 5 price`)
		s.sync()
		s.rows("staff", `{"id":2,"name":"n"}`)
		s.rows("either", `{"id":2}`)
		s.rows("goods", `{"id":1,"price":5}`)
	})
}
