package pgwake_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake"
	"github.com/pgwake/pgwake/tests/pgtest"
	"github.com/pgwake/pgwake/tests/rig"
)

// The examples need a server, so go test only compiles them. These tests run each
// as a program: the test binary, started again with the example's name in exampleVariable.
const exampleVariable = "RUN_EXAMPLE"

var examples = map[string]func(){
	"consumer": Example, "sync": ExampleStream_Sync, "sink": Example_ownSink, "errors": Example_errors, "detect": ExampleDetect,
}

func TestMain(m *testing.M) {
	if name := os.Getenv(exampleVariable); name != "" {
		examples[name]()
		return
	}
	pgtest.Main(m)
}

// shop is a database with one order, and a working directory.
type shop struct {
	*pgtest.DB
	t   *testing.T
	dir string
}

func newShop(t *testing.T, settings ...string) shop {
	t.Parallel()
	db := pgtest.New(t, settings...).Database(t)
	db.Exec("create table orders (id int primary key, card text); insert into orders values (1, '4111')")
	return shop{db, t, t.TempDir()}
}

func (s shop) start(example string, env ...string) *rig.Process {
	self, err := os.Executable()
	require.NoError(s.t, err)
	command := exec.CommandContext(s.t.Context(), self)
	command.Dir = s.dir
	command.Env = append(env, exampleVariable+"="+example, "SOURCE="+s.URL)
	return rig.Start(s.t, command)
}

func (s shop) stateDir() string { return filepath.Join(s.dir, pgwake.DefaultStateDir) }

func TestConsumerExample(t *testing.T) {
	s := newShop(t)
	consume := func(last string) string {
		process := s.start("consumer")
		rig.Until(t, last, func() bool { return strings.Contains(process.Stdout(), last) })
		return process.StopBy(os.Interrupt).Stdout
	}
	require.Equal(t, "schema orders \nsnapshot orders 1\n", consume("snapshot"))
	s.Exec("insert into orders values (2); delete from orders where id = 1")
	require.Equal(t, "insert orders 2\ndelete orders 1\n", consume("delete"))
}

func TestSyncExample(t *testing.T) {
	s := newShop(t)
	replica := s.Server.Database(t)
	sync := func() string { return s.start("sync", "REPLICA="+replica.URL).Exits(0).Stdout }
	require.Equal(t, "1 copied, 0 inserted, 0 deleted\n", sync())
	s.Exec("insert into orders values (2, '5500'); delete from orders where id = 1")
	require.Equal(t, "0 copied, 1 inserted, 1 deleted\n", sync())
	require.Equal(t, []string{`{"id":2}`}, replica.Strings("select to_json(o)::text from orders o"))
}

func TestOwnSinkExample(t *testing.T) {
	s := newShop(t)
	s.start("sink").Exits(0)
	s.Exec("update orders set card = null")
	s.start("sink").Exits(0)
	audit, err := os.ReadFile(filepath.Join(s.dir, "audit.log"))
	require.NoError(t, err)
	require.Equal(t, "schema public.orders\nsnapshot public.orders\nupdate public.orders\n", string(audit))
}

func TestErrorsExample(t *testing.T) {
	s := newShop(t)
	require.Empty(t, s.start("errors").Exits(0).Stdout)
	stream, err := pgwake.Open(pgwake.Options{StateDir: s.stateDir()})
	require.NoError(t, err)
	require.Contains(t, s.start("errors").Exits(0).Stdout, "the last job is still running: pgwake with pid")
	require.NoError(t, stream.Close())

	s.Server.Stop(pgtest.Fast)
	require.Contains(t, s.start("errors").Exits(0).Stdout, "the next job will try again")
	s.Server.Start()
	s.Exec("select pg_drop_replication_slot(slot_name) from pg_replication_slots")
	require.Contains(t, s.start("errors").Exits(0).Stdout, "changes were missed")
}

func TestDetectExample(t *testing.T) {
	s := newShop(t, "wal_level=replica")
	require.Regexp(t, "^a stream would run in trigger mode\nlogical mode is ruled out: .*wal_level", s.start("detect").Exits(0).Stdout)
	require.NoDirExists(t, s.stateDir())
}

func TestDocsShowTheExamples(t *testing.T) {
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	code, err := os.ReadFile("example_test.go")
	require.NoError(t, err)
	page, err := os.ReadFile("docs/library.md")
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		shown := strings.Replace(block[1], "func main()", "func Example()", 1)
		require.Contains(t, words(string(code)), words(shown))
	}
}
