package replica_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/tests/rig"
)

// The child comes first, so that its rows reach the replica before their parents.
const application = `create table child (id int generated always as identity primary key, parent int not null, n int not null,
		twice int generated always as (n * 2) stored);
	create table parent (id int primary key, code int not null unique, edits int not null default 0, boss int references parent);
	alter table child add constraint belongs foreign key (parent) references parent on delete cascade;
	comment on constraint belongs on child is 'mine';
	create function count_edit() returns trigger language plpgsql as $$ begin new.edits = new.edits + 1; return new; end $$;
	create trigger count_edit before insert or update on parent for each row execute function count_edit();`

func TestAPlainOwnerMayMakeTheTablesFromTheSourcesSchema(t *testing.T) {
	runningAndStoppedWith(t, func(p *pair) { p.replica.Exec(application) },
		application+"insert into parent (id, code, boss) values (1, 1, 2), (2, 2, null), (3, 3, null); insert into child (parent, n) values (1, 1), (2, 2), (3, 3);",
		func(t *testing.T, p *pair, catchUp func() rig.Events) {
			p.requireEqual(t, "parent", "child")
			p.Exec(`update parent set code = 0 where id = 1; update parent set code = 1 where id = 2; update parent set code = 2 where id = 1;
				delete from parent where id = 3; insert into parent (id, code) values (4, 4); insert into child (parent, n) values (4, 4)`)
			catchUp()
			p.requireEqual(t, "parent", "child")

			p.Exec("alter table parent rename id to key; update child set n = n + 1")
			p.replica.Exec("update parent set edits = 0")
			p.verify(0, "--repair")
			p.requireEqual(t, "parent", "child")

			// For everyone else the rules are still there.
			require.ErrorContains(t, p.replica.Try("update child set parent = 9"), "belongs")
			require.Equal(t, []string{"mine"}, p.replica.Strings("select obj_description(oid) from pg_constraint where conname = 'belongs'"))
			require.Equal(t, []string{"O"}, p.replica.Strings("select tgenabled from pg_trigger where tgname = 'count_edit'"))
		})
}

func TestTheReplicaCanTakeOver(t *testing.T) {
	p := polled(t, "#schema=public:copy&indexes&sequences")
	p.Seed("create table t (id serial primary key, v text); create index by_v on t (v); insert into t (v) values ('a'), ('b')")
	require.Equal(t, []string{"3"}, p.replica.Strings("insert into copy.t (v) values ('c') returning id"))
	require.Equal(t, []string{"copy.by_v"}, p.replica.Strings("select to_regclass('copy.by_v')"))
}

func TestTheReplicaRefusesWhatIsNotItsOwn(t *testing.T) {
	p := polled(t, "")
	p.Exec(shop)
	p.replica.Exec("create table bag as select 7 n")
	for complaint, sink := range map[string]string{"#adopt": p.sink, "the source table itself": p.URL} {
		result := p.Pgwake("sync", "--sink", sink, "--state", t.TempDir())
		require.Equal(t, 1, result.Status)
		require.Contains(t, result.Stderr, complaint)
	}
	require.Equal(t, []string{"7"}, p.replica.Strings("table bag"))
	p.sink += "#adopt"
	p.syncAlone()
	p.requireEqual(t, "t", "bag")

	p.replica.Exec("drop table t")
	p.syncAlone()
	p.requireEqual(t, "t", "bag")
}

func TestAdoptedRowsAreReplacedEvenByNone(t *testing.T) {
	p := polled(t, "")
	p.Exec("create table empty (id int primary key)")
	p.replica.Exec("create table empty (id int primary key); insert into empty values (7)")
	p.sink += "#adopt"
	p.syncAlone()
	require.Empty(t, p.replica.Strings("table empty"))
}
