// Package faults_test moves streams between modes and breaks their sources, and
// checks exactly which events are sent and which gaps are recorded.
package faults_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/pgtest"
	"github.com/pgwake/pgwake/tests/rig"
)

func TestMain(m *testing.M) {
	// Several tests only wait for one of pgwake's timers, so more run than there are cores.
	if err := flag.Set("test.parallel", "10"); err != nil {
		panic(err)
	}
	pgtest.Main(m)
}

var (
	// feeds are the modes that see every version of a row.
	feeds = []event.Mode{event.Logical, event.Trigger}
)

const table = "create table t (id int primary key, v text); insert into t values (1, 'a'), (2, 'a'), (3, 'a')"

// What change gives when every version is seen, and when only the differences are.
var (
	everyVersion = []string{"update 1=b", "update 1=c", "delete 2", "insert 4=a"}
	differences  = []string{"delete 2", "update 1=c", "insert 4=a"}
)

// change commits four transactions, and leaves row 3 alone.
func change(db *pgtest.DB) {
	for _, sql := range []string{"update t set v = 'b' where id = 1", "update t set v = 'c' where id = 1",
		"delete from t where id = 2", "insert into t values (4, 'a')"} {
		db.Exec(sql)
	}
}

// intact is what change gives in a mode if nothing goes wrong.
func intact(mode event.Mode) []string {
	if mode == event.Xmin {
		return differences
	}
	return everyVersion
}

// alone returns a parallel test's rig, on a server of its own.
func alone(t *testing.T, mode event.Mode, settings ...string) *rig.Rig {
	t.Parallel()
	return rig.New(t, pgtest.New(t, settings...).Database(t), mode)
}

// told words events on table t as "update 1=b". Schema events count too.
func told(events rig.Events) (lines []string) {
	for _, e := range events {
		line := fmt.Sprintf("%s %s", e.Op, e.Key["id"])
		if e.After != nil {
			line += "=" + strings.Trim(string(e.After["v"]), `"`)
		}
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

func requireSync(r *rig.Rig, want []string, flags ...string) {
	r.T.Helper()
	require.Equal(r.T, want, told(r.Sync(flags...)))
}

func requireEvents(r *rig.Rig, want ...string) {
	r.T.Helper()
	require.Equal(r.T, want, told(r.AwaitEvents(len(want))))
}

// requireGaps requires that exactly these gaps are recorded, each by a pattern for
// its cause, and that they get healed.
func requireGaps(r *rig.Rig, causes ...string) {
	r.T.Helper()
	view := r.Status()
	rig.Until(r.T, "the gaps to be healed", func() bool {
		if n := len(view.Gaps); view.Running && (n < len(causes) || n > 0 && view.Gaps[n-1].To.IsZero()) {
			view = r.Status()
			return false
		}
		return true
	})
	require.Len(r.T, view.Gaps, len(causes))
	require.Equal(r.T, len(causes), view.GapCount)
	for i, gap := range view.Gaps {
		require.Regexp(r.T, causes[i], gap.Cause)
		require.False(r.T, gap.From.IsZero(), "the gap has no start")
		require.True(r.T, gap.To.After(gap.From), "the gap is from %s to %s", gap.From, gap.To)
	}
}

// requireSound requires that a stopped stream captures in full again, with no gaps but these.
func requireSound(r *rig.Rig, mode event.Mode, causes ...string) {
	r.T.Helper()
	want := changeAgain(r)
	if mode == event.Xmin {
		want = want[1:]
	}
	events := r.Sync()
	require.Equal(r.T, want, told(events))
	require.Equal(r.T, mode, *events[0].Source.Mode)
	requireGaps(r, causes...)
	r.RequireInSync("t")
}

func changeAgain(r *rig.Rig) (want []string) {
	r.Exec("update t set v = 'y' where id = 3")
	r.Exec("update t set v = 'z' where id = 3")
	return []string{"update 3=y", "update 3=z"}
}

// follow starts a stream that has had a sync, and waits until it is under way.
func follow(r *rig.Rig, flags ...string) *rig.Process {
	r.T.Helper()
	before := r.Status().CurrentAt
	p := r.Run(flags...)
	p.AwaitLog("capturing in")
	rig.Until(r.T, "the first round", func() bool { return r.Status().CurrentAt.After(before) })
	return p
}

// awaitMode waits until a running stream's first table is carried by a mode.
func awaitMode(r *rig.Rig, mode event.Mode) {
	r.T.Helper()
	rig.Until(r.T, string(mode)+" mode", func() bool {
		view := r.Status()
		return len(view.Tables) > 0 && view.Tables[0].Method == string(mode)
	})
}

// throughProxy has pgwake, but not the test, reach the source through a proxy.
func throughProxy(r *rig.Rig) *pgtest.Proxy {
	proxy := pgtest.NewProxy(r.T, r.Server.Addr())
	r.Env = append(r.Env, "PGWAKE_SOURCE="+r.Via(proxy.Addr()))
	return proxy
}

const (
	dropSlot   = "select pg_drop_replication_slot(slot_name) from pg_replication_slots where database = current_database()"
	slotIsFree = "select not exists (select from pg_replication_slots where database = current_database() and active)"
)

// objects lists the kinds of thing that pgwake has on the source.
func objects(db *pgtest.DB) []string {
	return db.Strings(`select 'slot' from pg_replication_slots where database = current_database() and not temporary
		union select 'publication' from pg_publication
		union select 'queue' from pg_namespace where nspname like 'pgwake%'
		union select 'triggers' from pg_trigger where not tgisinternal order by 1`)
}

var objectsOf = map[event.Mode][]string{event.Logical: {"publication", "slot"}, event.Trigger: {"queue", "triggers"}, event.Xmin: {}}

// openWrite begins a transaction that has run sql. It returns its server
// process as pgwake names it, and a function that commits.
func openWrite(r *rig.Rig, sql string) (pid string, commit func()) {
	conn := r.Connect()
	run := func(sql string) {
		_, err := conn.Exec(r.T.Context(), sql)
		require.NoError(r.T, err)
	}
	run("begin; " + sql)
	return fmt.Sprintf("pid %d", conn.PgConn().PID()), func() { run("commit") }
}

// requireRefusal runs a command that must fail, and say all these things.
func requireRefusal(r *rig.Rig, args []string, says ...string) {
	r.T.Helper()
	result := r.Pgwake(args...)
	require.Equal(r.T, 1, result.Status, result.Stderr)
	for _, text := range says {
		require.Contains(r.T, result.Stderr, text)
	}
}
