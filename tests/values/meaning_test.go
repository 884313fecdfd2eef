package values_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/tests/rig"
)

// migrate runs each statement in a transaction of its own and then a sync, after
// which the replica and a replay of the events must have table t as the source does.
func (m mirror) migrate(statements ...string) rig.Events {
	m.T.Helper()
	for _, statement := range statements {
		m.Exec(statement)
	}
	events := m.Sync()
	m.requireExact("t")
	m.RequireInSync("t")
	return events
}

// refused runs a sync that must exit 1 and say all of complaints, and returns its log.
func (m mirror) refused(complaints ...string) string {
	m.T.Helper()
	result := m.Pgwake(m.Capture("sync")...)
	require.Equal(m.T, 1, result.Status, result.Stderr)
	for _, complaint := range complaints {
		require.Contains(m.T, result.Stderr, complaint)
	}
	return result.Stderr
}

func (m mirror) version() int { return pg.Version(m.Connect().PgConn()) }

func TestAValueThatMovesToAnotherColumnIsSent(t *testing.T) {
	eachMode(t, func(_ *testing.T, m mirror) {
		m.migrate("create table t (id int primary key, name text, amount int); insert into t values (1, 'a', 10), (2, 'b', 20)")
		m.migrate("alter table t add total int", "update t set total = amount", "alter table t drop amount")
		m.migrate("alter table t drop constraint t_pkey")
		// The rebuilt table's rows print as the old one's did.
		m.Exec("create table u as select total id, name, id total from t; drop table t; alter table u rename to t")
		m.migrate()
		m.Exec("create table u as select id total, name, total id from t; drop table t; alter table u rename to t")
		m.Sync()
		m.RequireInSync("t")
		require.ElementsMatch(m.T, []string{"1 10", "2 20"}, m.replica.Strings("select id || ' ' || total from t"))
	})
}

func TestTextThatComesToMeanSomethingElse(t *testing.T) {
	eachMode(t, func(t *testing.T, m mirror) {
		m.migrate(`create type state as enum ('open', 'shut'); create type pair as (a int, b text);
			create table t (id int primary key, s state, p pair, many state[]);
			insert into t values (1, 'open', (1, 'x'), '{open}'), (2, 'shut', null, '{}')`)
		m.migrate("alter type state rename value 'open' to 'legacy'", "alter type state add value 'open'", "update t set s = 'open', many = '{open}' where id = 1")
		m.migrate("alter type pair rename attribute b to label")
		require.Contains(t, m.Replayed("public.t")[0], `"label":"x"`)

		// Each of these changes a type twice between two reads.
		m.migrate("alter type state add value 'shiped'", "insert into t values (3, 'shiped')", "alter type state rename value 'shiped' to 'shipped'")
		m.migrate("alter type state add value 'x'", "insert into t values (4, 'x')", "alter type state rename value 'x' to 'y'", "alter type state add value 'x'")
		m.migrate("alter type pair add attribute c int", "insert into t (id, p) values (5, (5, 'e', 5))", "alter type pair drop attribute c")
		const swap = "alter type state rename value 'x' to 'z'; alter type state rename value 'y' to 'x'; alter type state rename value 'z' to 'y'"
		m.migrate(swap, "insert into t values (6, 'x')", swap)
	})
}

func TestAddingEnumLabelsIsNoGap(t *testing.T) {
	eachMode(t, func(t *testing.T, m mirror) {
		m.migrate("create type state as enum ('a'); create table t (id int primary key, s state); insert into t values (1, 'a')")
		events := m.migrate("alter type state add value 'b'", "alter type state add value 'c'", "insert into t values (2, 'b'), (3, 'c')")
		require.Equal(t, []string{"insert t 2", "insert t 3"}, events.Brief())
		m.requireCarried("t")
	})
}

func TestAGeneratedValueIsTheStoredOne(t *testing.T) {
	eachMode(t, func(t *testing.T, m mirror) {
		m.migrate(`create function fee(int) returns int immutable language sql as 'select $1 * 2';
			create table t (id int primary key, a int, g int generated always as (fee(a)) stored);
			create table printed (id int primary key, b bytea, g text generated always as (b::text) stored);
			create table plain (id int primary key, a int, g text generated always as (abs(a)::text) stored)`)
		m.migrate("insert into t values (1, 10)", "create or replace function fee(int) returns int immutable language sql as 'select $1 * 3'",
			"set bytea_output = escape; insert into printed values (1, 'abc')")
		require.Equal(t, []string{"20"}, m.replica.Strings("select g from t"))
		require.Equal(t, []string{"abc"}, m.replica.Strings("select g from printed"))
		m.requireCarried("plain")
		if m.Mode == event.Logical && m.version() < 180000 {
			require.Equal(t, "polled", m.Methods()["public.t"])
		} else {
			m.requireCarried("t", "printed")
		}
	})
}

func TestAUniqueColumnWithNullsIsNoKey(t *testing.T) {
	eachMode(t, func(t *testing.T, m mirror) {
		// Before version 18 only a check can be NOT VALID.
		constraint := "check (k is not null)"
		if m.version() >= 180000 {
			constraint = "not null k"
		}
		events := m.migrate("create table t (k int unique, v text); insert into t values (null, 'a'), (null, 'b'), (0, 'c')",
			"alter table t add constraint filled "+constraint+" not valid")
		for _, e := range events {
			require.Nil(t, e.Key)
		}
		m.migrate("delete from t where v = 'a'")
		m.migrate("delete from t where k is null", "alter table t validate constraint filled", "alter table t alter k set not null")
		require.Equal(t, `{"k":1}`, rig.JSON(m.migrate("insert into t values (1, 'd')")[0].Key))
		m.migrate("alter table t replica identity full", "alter table t drop constraint filled", "alter table t alter k drop not null", "insert into t values (null, 'e')",
			"update t set k = 2 where k is null", "alter table t alter k set not null")
	})
}

func TestMoneyKeepsItsAmount(t *testing.T) {
	eachMode(t, func(t *testing.T, m mirror) {
		const yen = " set lc_monetary = 'ja_JP.UTF-8'"
		m.Admin("alter database " + m.Name + yen)
		m.Exec("create table t (id int primary key, price money, prices money[]); insert into t values (1, 1500, array[-7]::money[])")
		m.refused("lc_monetary", "ALTER DATABASE")
		require.Equal(t, `{"id":1,"price":"1500","prices":["-7"]}`, rig.JSON(m.NewEvents().Of(event.Snapshot)[0].After))

		m.replica.Admin("alter database " + m.replica.Name + yen)
		m.Exec("update t set price = 1234567")
		require.Equal(t, `"1234567"`, string(m.Sync().Of(event.Update)[0].After["price"]))
		require.Equal(t, []string{"1234567"}, m.replica.Strings("select price::numeric from t"))

		m.Flags = append(m.Flags, "--filter", "t:price > 1000::money")
		m.refused("cannot use column price")
	})
}

func TestAByteWithoutAUTF8FormStopsOnlyItsTable(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		const options = "encoding 'WIN1252' locale 'C'"
		m := newMirror(rig.New(t, r.Server.Database(t, options), r.Mode), options)
		m.Flags = append(m.Flags, "--exclude-column", "other.hidden")
		m.migrate("create table t (id int primary key, v text); create table other (id int primary key, v text, hidden text)")
		const bad = `convert_from('\x81', 'WIN1252')`
		m.Exec("insert into t values (1, " + bad + "); insert into other values (1, '€', " + bad + "); update other set v = 'é€'")
		log := m.refused("public.t", "0x81")
		require.Equal(t, []string{"é€"}, m.replica.Strings("select v from other"))
		_, query, _ := strings.Cut(log, "exclude their column: ")
		require.Equal(t, []string{"(0,1)"}, m.Strings(strings.TrimSpace(query)))

		m.migrate("update t set v = 'mended'")
		for _, gap := range m.Status().Gaps {
			require.Equal(t, "public.t", gap.Table)
		}
		m.Exec("insert into t values (2, " + bad + "); delete from t where id = 2")
		m.Must("migrate", "--to", "xmin")
	})
}

func TestAFilterSeesTheWholeRow(t *testing.T) {
	for _, filter := range []string{"to_jsonb(t)::text like '%vip%'", "t::text ~ '^[(][0-9]+,[0-9]+,vip[)]$'", "public.is_vip(t.*)"} {
		t.Run(filter, func(t *testing.T) {
			eachMode(t, func(_ *testing.T, m mirror) {
				m.Flags = append(m.Flags, "--filter", "t:"+filter)
				m.step(`create table t (id int primary key, twice int generated always as (id * 2) stored, note text);
					create function is_vip(t) returns bool immutable language sql as 'select $1.note = ''vip'''`)
				m.step("insert into t (id, note) values (1, 'vip'), (2, 'other')", "insert t 1")
				m.step("update t set note = case id when 2 then 'vip' end", "delete t 1", "insert t 2")
				m.requireCarried("t")
			})
		})
	}
}

func TestAFilterThatLooksBeyondTheRowIsKeptTrue(t *testing.T) {
	for _, filter := range []string{"id in (select id from public.chosen)", "public.is_chosen(id)"} {
		t.Run(filter, func(t *testing.T) {
			eachMode(t, func(_ *testing.T, m mirror) {
				m.Flags = append(m.Flags, "--table", "t", "--filter", "t:"+filter)
				m.step(`create table t (id int primary key); insert into t values (1), (2); create table chosen as select 1 id;
					create function is_chosen(int) returns bool stable language sql as 'select $1 in (select id from public.chosen)'`, "snapshot t 1")
				m.step("update chosen set id = 2", "delete t 1", "insert t 2")
				m.requireCarried("t")
			})
		})
	}
}

func TestATableWhoseRowsAnExtensionKeepsIsRefused(t *testing.T) {
	eachMode(t, func(t *testing.T, m mirror) {
		m.Exec("create table t (id int primary key); create table metrics (at int); create table sharded (id int primary key)")
		// This is how TimescaleDB lays out a hypertable.
		m.Admin(`create schema chunks; alter extension plpgsql add schema chunks;
			create table chunks.first () inherits (metrics); insert into chunks.first values (1)`)
		m.refused("keeps the rows of public.metrics", "--exclude-table")
		m.Flags = append(m.Flags, "--exclude-table", "metrics")
		m.migrate("insert into t values (1)")

		// And this is where Citus lists its tables.
		m.Admin(`set allow_system_table_mods = on; create table pg_catalog.pg_dist_partition (logicalrelid regclass);
			grant select on pg_dist_partition to public; insert into pg_dist_partition values ('sharded')`)
		m.Exec("insert into t values (2)")
		m.refused("citus keeps the rows of public.sharded")
		m.requireExact("t")
	})
}

func TestTablesThatTakeEachOthersNames(t *testing.T) {
	eachMode(t, func(t *testing.T, m mirror) {
		m.migrate("create table t (id int primary key); insert into t values (1); create table a (id int primary key); insert into a values (2)")
		m.migrate("alter table t drop constraint t_pkey", "alter table t rename to x; alter table a rename to t; alter table x rename to a")
		m.RequireInSync("a")

		var renames []string
		for _, e := range m.migrate("alter table t rename to t_old; alter table a rename to t") {
			renames = append(renames, e.RenamedFrom.Table+" to "+e.Table)
		}
		require.Equal(t, []string{"t to t_old", "a to t"}, renames)
	})
}

func TestAFilterFollowsChangesToItsColumns(t *testing.T) {
	eachMode(t, func(_ *testing.T, m mirror) {
		m.Flags = append(m.Flags, "--filter", "t:status = 'live'", "--exclude-column", "t.status")
		m.step("create table t (id int primary key, status text); insert into t values (1, 'draft'), (2, 'live')", "snapshot t 2")
		m.step("alter table t rename status to old; alter table t add status text default 'live'", "insert t 1")
		m.step("alter table t alter status type text using old", "delete t 1")
	})
}

func TestAConditionThatLeavesOutItsTimeZoneIsRefused(t *testing.T) {
	eachMode(t, func(t *testing.T, m mirror) {
		m.Admin("alter database " + m.Name + " set timezone = 'Asia/Tokyo'")
		m.Exec("create table t (id int primary key, at timestamptz); insert into t values (1, '2027-01-02 03:00')")
		require.Contains(t, m.Pgwake(m.Capture("sync", "--filter", "t:at >= '2027-01-02'")...).Stderr, "not in the source's Asia/Tokyo")
		require.Equal(t, []string{"snapshot t 1"}, m.Sync("--filter", "t:at >= '2027-01-02 00:00 Asia/Tokyo'").Brief())
		require.Equal(t, 1, m.Pgwake("backfill", "--table", "t", "--where", "at >= '2027-01-02'").Status)
	})
}

func TestAPartitionsOwnGeneratedValue(t *testing.T) {
	eachMode(t, func(_ *testing.T, m mirror) {
		// Before version 16 only the partition can differ by being generated, and from then on by its expression.
		parent := "g int"
		if m.version() >= 160000 {
			parent += " generated always as (x * 3) stored"
		}
		m.migrate("create table t (id int primary key, x int, " + parent + `) partition by range (id);
			create table part (id int primary key, x int, g int generated always as (x * 2) stored); alter table t attach partition part default`)
		m.migrate("insert into part values (1, 4)")
	})
}

func TestANameWithoutAUTF8FormStopsOnlyItsTable(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		m := newMirror(rig.New(t, r.Server.Database(t, "encoding 'WIN1252' locale 'C'"), r.Mode))
		m.migrate(`create table t (id int primary key, "é" text)`)
		m.Exec(`do $$ begin execute format('create type odd as enum (%L); create table labelled (v odd); create table named (%1$I int)',
			convert_from('\x81', 'WIN1252')); end $$; insert into t values (1, 'é')`)
		m.refused("public.labelled has a character", "public.named has a character")
		require.Equal(t, []string{"é"}, m.replica.Strings(`select "é" from t`))
		m.Flags = append(m.Flags, "--exclude-table", "labelled,named")
		m.Sync()
	})
}
