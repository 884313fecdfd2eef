package replica_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/rig"
)

const (
	tampering = "delete from t where id = 5; update t set v = 'wrong' where id = 6; insert into t (id) values (99); insert into bag values (1)"
	tampered  = "public.t: 1 missing, 1 extra, 1 different\n  missing   id=5\n  different id=6\n  extra     id=99\n"
)

func (p *pair) verify(status int, flags ...string) string {
	p.T.Helper()
	result := p.Pgwake(slices.Concat([]string{"verify", "--sink", p.sink}, flags)...)
	require.Equal(p.T, status, result.Status, result.Stdout+result.Stderr)
	return result.Stdout
}

func TestVerifyNamesKeysAndRepairs(t *testing.T) {
	runningAndStopped(t, shop, func(t *testing.T, p *pair, catchUp func() rig.Events) {
		p.Exec(threeChanges) // what is only on its way is no difference
		require.Contains(t, p.verify(0), "The replica matches the source")
		require.Len(t, catchUp().Brief(), 3)

		p.replica.Exec(tampering)
		report := p.verify(1)
		require.Contains(t, report, tampered)
		require.Contains(t, report, "public.bag: 0 missing, 1 extra, 0 different")
		var parsed struct{ Equal, Repaired bool }
		require.NoError(t, json.Unmarshal([]byte(p.verify(1, "--json")), &parsed))
		require.Zero(t, parsed)

		require.Equal(t, []string{"5", "6"}, p.rewritten(func() { report = p.verify(0, "--repair") }))
		require.Contains(t, report, tampered)
		require.Contains(t, report, "Repaired 2 tables. The replica now matches the source")
		require.NotContains(t, report, "differs")
		p.requireEqual(t, "t", "bag")
		require.Empty(t, catchUp(), "the other sinks had those rows right")
	})
}

func TestVerifyWithoutTheStateFolderChangesNothing(t *testing.T) {
	eachMode(t, func(t *testing.T, p *pair) {
		p.Flags = append(p.Flags, "--exclude-column", "t.j")
		p.Seed(shop)
		elsewhere := []string{"--state", "elsewhere", "--exclude-column", "t.j"}
		require.Contains(t, p.verify(0, elsewhere...), "2 tables, 53 rows")
		require.Contains(t, p.verify(0, "--state", "elsewhere"), "2 tables, 53 rows", "the replica has the rules")
		require.Contains(t, p.Pgwake("verify", "--sink", p.sink, "--state", "elsewhere", "--table", "t").Stderr, "other columns")
		p.replica.Exec(tampering)
		require.Contains(t, p.verify(1, elsewhere...), tampered)
		require.NoDirExists(t, p.Dir+"/elsewhere")

		// The stream still has its replica, and its slot or queue.
		p.Exec("delete from t where id = 1")
		require.Empty(t, p.rewritten(func() { p.SyncWant("delete t 1") }))
		require.Zero(t, p.Status().GapCount)

		// Without the folder it is a sync that mends the replica.
		p.loseState()
		require.Contains(t, p.Pgwake("verify", "--sink", p.sink, "--repair").Stderr, "pgwake sync")
		p.Sync()
		p.verify(0)
	})
}

func TestVerifyDoesNotRemakeAReplicaThatIsGivenDifferently(t *testing.T) {
	p := polled(t, "#schema=copy")
	p.Seed(shop)
	p.replica.Exec("delete from copy.t where id = 1")
	for sink, complaint := range map[string]string{
		p.replica.URL + "#schema=copy": "it knows: file:",
		"replica=" + p.replica.URL:     "other options",
		p.sink + "&tables=t":           "other options",
	} {
		result := p.Pgwake("verify", "--sink", sink)
		require.Equal(t, 1, result.Status)
		require.Contains(t, result.Stderr, complaint)
	}
	require.Contains(t, p.verify(1), "1 missing")
}

func TestBackfill(t *testing.T) {
	const setup = `create table t (id int primary key, v text); insert into t values (1, 'a'), (2, 'b'), (3, 'c');
		create table bag (n int); insert into bag values (1), (1);`
	runningAndStopped(t, setup, func(t *testing.T, p *pair, catchUp func() rig.Events) {
		p.replica.Exec("update t set v = 'wrong'")
		p.Must("backfill", "--table", "t", "--where", "id > 1 and v <> 'c'")
		require.Equal(t, []string{"snapshot t 2"}, catchUp().Brief())
		p.Exec("delete from t where id = 3")
		p.Must("backfill", "--table", "t", "--table", "bag")
		require.Equal(t, []string{"delete t 3", "snapshot t 1", "snapshot t 2", "truncate bag", "snapshot bag 1", "snapshot bag 1"}, catchUp().Brief())
		p.requireEqual(t, "t", "bag")

		for complaint, flags := range map[string][]string{
			"did you mean public.bag": {"--table", "bog"},
			`"nope" does not exist`:   {"--table", "t", "--where", "nope = 1"},
			"division by zero":        {"--table", "t", "--where", "1 / (id - 1) = 1"},
			"has no key":              {"--table", "bag", "--where", "n = 1"},
		} {
			result := p.Pgwake(append([]string{"backfill"}, flags...)...)
			require.Equal(t, 1, result.Status, complaint)
			require.Contains(t, result.Stderr, complaint)
		}
		p.Exec("insert into t values (4)")
		require.Equal(t, []string{"insert t 4"}, catchUp().Of(event.Insert).Brief())
	})
}

// A filter whose function is wrongly called immutable changes its rows with no write that a mode could see.
func TestReconcileFindsWhatNoModeSaw(t *testing.T) {
	eachMode(t, func(t *testing.T, p *pair) {
		// The filter's text does not show that this operator reads another table.
		p.Flags = append(p.Flags, "--table", "t", "--filter", "t:operator(public.?) id")
		p.Seed(`create table hidden as select 3 id; create function shown(int) returns bool stable language sql as 'select $1 <> id from public.hidden';
			create operator ? (rightarg = int, function = shown);
			create table t (id int primary key); insert into t values (1), (2), (3)`)
		p.Exec("update hidden set id = 2")
		p.SyncWant()
		var events rig.Events
		rig.Until(t, "a comparison to be due", func() bool {
			events = p.Sync("--reconcile", "@every 1s")
			return len(events) > 0
		})
		require.Equal(t, []string{"delete t 2", "insert t 3"}, events.Brief())
		require.Equal(t, []string{"1", "3"}, p.replica.Strings("select id from t order by id"))

		p.Run("--reconcile", "@every 1s")
		p.Exec("update hidden set id = 0")
		require.Equal(t, []string{"insert t 2"}, p.AwaitEvents(1).Brief())
		if p.Mode != event.Xmin {
			require.Contains(t, p.Status().Gaps[0].Cause, "scheduled comparison")
		}
	})
}
