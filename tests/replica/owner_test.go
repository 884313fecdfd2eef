package replica_test

import (
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/pgtest"
	"github.com/pgwake/pgwake/tests/rig"
)

// neighbour returns a stream from db into the same replica.
func (p *pair) neighbour(db *pgtest.DB, options string) *pair {
	return &pair{Rig: rig.New(p.T, db, p.Mode), replica: p.replica, sink: "replica=" + p.replica.URL + options}
}

// held is all that the replica has of t, and its bookkeeping, with the row versions.
func (p *pair) held() []string {
	return p.replica.Strings(`select concat(xmin, x) from t x union all select concat(xmin, x) from pgwake.replica_streams x
		union all select concat(xmin, x) from pgwake.replica_tables x order by 1`)
}

var takeOver = regexp.MustCompile(`#take-over=\w+`)

// requireRefused checks that a command leaves the replica alone, and returns the option that would overrule that.
func (p *pair) requireRefused(command string, flags ...string) string {
	p.T.Helper()
	before := p.held()
	result := p.Pgwake(slices.Concat([]string{command, "--sink", p.sink}, flags)...)
	require.Equal(p.T, 1, result.Status, result.Stderr)
	require.Contains(p.T, result.Stderr, "another database")
	require.Contains(p.T, result.Stderr, "--name")
	require.Contains(p.T, result.Stderr, "#schema=")
	require.NotContains(p.T, result.Stderr, "--accept-new-source")
	require.Equal(p.T, before, p.held())
	return takeOver.FindString(result.Stderr)
}

func TestAReplicaBelongsToOneSource(t *testing.T) {
	eachMode(t, func(t *testing.T, a *pair) {
		a.Exec(shop)
		a.syncAlone()
		b := a.neighbour(a.Server.Database(t), "")
		b.Exec("create table t (id int primary key); insert into t values (1)")
		b.requireRefused("verify")
		b.requireRefused("sync")
		b.requireRefused("sync", "--accept-new-source")
		b.Sync()
		b.requireRefused("sync")
		b.requireRefused("sync", "--accept-new-source")
		b.requireRefused("verify", "--repair", "--state", b.stateWithAReplicaOfItsOwn())

		a.Exec(threeChanges)
		require.Equal(t, []string{"2", "51"}, a.rewritten(func() { a.syncAlone() }))
		a.requireEqual(t, "t")

		// The copies that are kept of dropped tables are still that source's.
		a.Exec("drop table t, bag")
		a.syncAlone()
		b.requireRefused("sync", "--state", t.TempDir())

		a.replica.Exec("drop table t, bag")
		b.syncAlone()
		b.requireEqual(t, "t")
	})
}

// stateWithAReplicaOfItsOwn returns a state folder that knows the sink's name, for another database.
func (p *pair) stateWithAReplicaOfItsOwn() string {
	p.Must("sync", "--sink", "replica="+p.Server.Database(p.T).URL)
	return p.State()
}

func TestAMovedSourceGoesOnWithDifferences(t *testing.T) {
	p := polled(t, "")
	p.Exec(shop)
	p.syncAlone()
	move := func(change string) {
		old := p.DB
		p.DB = p.Server.Database(t)
		p.Exec(shop + "update t set at = '" + old.Strings("select min(at) from t")[0] + "';" + change)
	}
	move("update t set v = 'new' where id = 1")
	require.Equal(t, []string{"1"}, p.rewritten(func() { p.syncAlone("--accept-new-source") }))
	p.loseState()
	require.Empty(t, p.rewritten(func() { p.syncAlone() }))

	move("update t set v = 'new' where id < 3")
	p.loseState()
	plain := p.sink
	p.sink += p.requireRefused("sync")
	require.Equal(t, []string{"2"}, p.rewritten(func() { p.syncAlone() }))
	p.requireEqual(t, "t", "bag")

	// The option holds once, so it does no harm if it is left in.
	p.neighbour(p.Server.Database(t), takeOver.FindString(p.sink)).requireRefused("sync")
	p.sink = plain
	p.loseState()
	require.Empty(t, p.rewritten(func() { p.syncAlone() }))
}

func TestACloneIsAnotherSource(t *testing.T) {
	p := polled(t, "")
	p.Exec(shop)
	p.syncAlone()
	clone := p.Server.Standby(t)
	clone.Promote()
	staging := p.neighbour(p.On(clone), "")
	staging.Exec("delete from t")
	staging.requireRefused("verify")
	staging.requireRefused("sync")

	// Another way to the same server is not, and a state folder follows a failover.
	p.loseState()
	require.Empty(t, p.rewritten(func() { p.syncAlone("--source", p.Via(pgtest.NewProxy(t, p.Server.Addr()).Addr())) }))
	staging.Exec("insert into t values (1)")
	staging.syncAlone("--state", p.State())
	staging.requireEqual(t, "t")
	p.requireRefused("sync", "--state", t.TempDir())
}

func TestSourcesWithoutASystemIdentifierAreToldApart(t *testing.T) {
	a := polled(t, "")
	a.Exec(shop)
	a.Admin("revoke execute on function pg_control_system() from public")
	a.syncAlone()
	other := a.Server.Standby(t)
	other.Promote()
	b := a.neighbour(a.On(other), "")
	b.Exec("delete from t where id > 1")
	b.requireRefused("sync")

	result := b.Pgwake("sync", "--sink", b.sink, "--state", a.State())
	require.Equal(t, 1, result.Status)
	require.Contains(t, result.Stderr, "not the database that this stream has been reading")
	a.requireEqual(t, "t")
	b.syncAlone("--state", a.State(), "--accept-new-source")
	b.requireEqual(t, "t")
}

func TestSourcesShareAReplicaUnderTheirOwnSchemas(t *testing.T) {
	a := polled(t, "#schema=a&indexes&sequences")
	b := a.neighbour(a.Server.Database(t), "#schema=b&indexes&sequences")
	both := map[string]*pair{"a": a, "b": b}
	a.Exec(shop)
	b.Exec(shop + "delete from t where id > 10")
	for round, change := range []string{"select", "alter type mood rename value 'ok' to 'fine'; delete from t where id = 9", threeChanges} {
		for _, p := range []*pair{a, b} {
			p.Exec(change)
			if round == 2 {
				p.loseState()
				require.Contains(t, p.syncAlone(), "mode: 1 inserted, 1 updated, 1 deleted in")
			}
			p.syncAlone()
		}
		for schema, p := range both {
			require.Equal(t, p.Strings("select t::text from t order by id"), p.replica.Strings("select t::text from "+schema+".t order by id"))
			p.Must("verify", "--sink", p.sink)
			p.Must("verify", "--sink", p.sink, "--state", t.TempDir())
		}
	}
}

func TestTwoSinksOfAStreamInOneDatabaseKeepTheirOwnCursors(t *testing.T) {
	t.Parallel()
	r := rig.New(t, pgtest.New(t).Database(t), event.Xmin)
	replica := r.Server.Database(t)
	r.Flags = []string{"--sink", "one=" + replica.URL + "#schema=one", "--sink", "two=" + replica.URL + "#schema=two"}
	r.Seed(shop)
	for _, change := range []string{threeChanges, "delete from t where id = 4"} {
		r.Exec(change)
		r.Sync()
		for _, copied := range []string{"one.t", "two.t"} {
			require.Equal(t, r.Strings("select id || v from t where id < 9 order by id"), replica.Strings("select id || v from "+copied+" where id < 9 order by id"))
		}
	}
}

func TestAReplicaInTheFirstFormatIsChecked(t *testing.T) {
	a := polled(t, "")
	a.Exec(shop)
	a.syncAlone()
	a.replica.Exec("alter table pgwake.replica_streams drop owner, drop withheld; update pgwake.replica_format set version = 1")
	a.loseState()
	a.neighbour(a.Server.Database(t), "").requireRefused("sync")
	a.Must("verify", "--sink", a.sink)
	require.Equal(t, []string{"1"}, a.replica.Strings("select version from pgwake.replica_format"))

	a.Exec(threeChanges)
	require.Equal(t, []string{"2", "51"}, a.rewritten(func() { a.syncAlone() }))
	require.Equal(t, []string{"2"}, a.replica.Strings("select version from pgwake.replica_format, pgwake.replica_streams where withheld is null"))
}
