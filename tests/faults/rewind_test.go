package faults_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/rig"
)

// putBack replaces a stream's state folder with its twin's.
func putBack(r, old *rig.Rig) {
	require.NoError(r.T, os.RemoveAll(r.State()))
	require.NoError(r.T, os.CopyFS(r.State(), os.DirFS(old.State())))
}

// printer runs syncs to standard output, which has no cursor, and holds all that
// they print to the rules of order.
type printer struct {
	stream, reader *rig.Rig
	text           string
}

func newPrinter(r *rig.Rig) *printer { return &printer{stream: r, reader: rig.New(r.T, r.DB, r.Mode)} }

func (p *printer) sync(flags ...string) rig.Events {
	r := p.stream
	r.T.Helper()
	p.text += r.Must(append([]string{"sync", "--mode", string(r.Mode), "--sink", "stdout"}, flags...)...).Stdout
	require.NoError(r.T, os.WriteFile(p.reader.File(), []byte(p.text), 0o600))
	return p.reader.NewEvents()
}

func TestOldCopyOfTheStateGivesNoIDTwice(t *testing.T) {
	test := func(t *testing.T, r *rig.Rig, flags ...string) {
		sync := func() rig.Events {
			return rig.Parse(t, r.Must(append([]string{"sync", "--mode", string(r.Mode)}, flags...)...).Stdout)
		}
		r.Exec(table)
		require.EqualValues(t, 1, sync()[0].Seq)
		old := twin(r)
		change(r.DB)
		given := sync()
		for range 2 {
			putBack(r, old)
			r.Exec("update t set v = v || '!'")
			again := sync()
			require.Greater(t, again[0].Seq, given[len(given)-1].Seq)
			require.Less(t, again[0].Seq, uint64(1)<<53)
			given = again
		}
	}
	t.Run("temporary slot", func(t *testing.T) { test(t, alone(t, event.Logical), "--slot", "temporary") })
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) { test(t, r) })
}

var afresh = []string{"schema", "truncate", "snapshot 3=a", "snapshot 4=a", "snapshot 1=d"}

func TestASinkWithoutACursorStartsAfreshWhenTheFeedShowsAnOldCopy(t *testing.T) {
	rig.In(t, feeds, func(t *testing.T, r *rig.Rig) {
		out := newPrinter(r)
		r.Exec(table)
		out.sync()
		old := twin(r)
		change(r.DB)
		r.Exec("insert into t values (5, 'a')")
		out.sync()
		putBack(r, old)
		r.Exec("update t set v = 'd' where id = 1; delete from t where id = 5")
		require.Equal(t, afresh, told(out.sync()))
		require.Empty(t, out.sync())
		out.reader.RequireInSync("t")
	})
}

func TestASinkWithoutACursorStartsAfreshWhenAnotherSinkShowsAnOldCopy(t *testing.T) {
	r := alone(t, event.Xmin)
	out, file := newPrinter(r), "--sink=file:"+r.File()
	r.Exec(table)
	out.sync(file)
	old := twin(r)
	change(r.DB)
	out.sync(file)
	putBack(r, old)
	r.Exec("update t set v = 'd' where id = 1")
	require.Equal(t, afresh, told(out.sync(file)))
	require.Empty(t, out.sync(file))
	r.RequireInSync("t")
}

// By the time the file returns, the old copy's log has passed its cursor.
func TestAnOldCopyIsSeenByASinkThatReturnsLater(t *testing.T) {
	r := alone(t, event.Xmin)
	r.Seed(table)
	old := twin(r)
	change(r.DB)
	r.Sync()
	putBack(r, old)
	r.Exec("insert into t select generate_series(10, 20)")
	r.Must("sync")
	require.Len(t, r.Sync().Of(event.Truncate), 1)
	r.RequireInSync("t")
}

func TestADamagedStateIsRefused(t *testing.T) {
	r := alone(t, event.Xmin)
	r.Seed(table)
	change(r.DB)
	r.Sync()
	logs, err := filepath.Glob(filepath.Join(r.State(), "db", "*.log"))
	require.NoError(t, err)
	for _, log := range logs {
		require.NoError(t, os.Truncate(log, 20))
	}
	requireRefusal(r, r.Capture("sync"), "is damaged", "--reset")
}
