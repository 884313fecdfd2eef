package sinks_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/sinks"
)

func TestParseSpec(t *testing.T) {
	type options = map[string]string
	for _, c := range []struct {
		text, id, url string
		options       options
	}{
		{"stdout", "stdout", "stdout", options{}},
		{"out=stdout?format=debezium", "out", "stdout", options{"format": "debezium"}},
		{"file:day=1/x.jsonl?rotate=1h#ops=insert", "file:day=1/x.jsonl", "file:day=1/x.jsonl", options{"rotate": "1h", "ops": "insert"}},
		{"https://u:p@h/a@b?token=t#header.X=a+b%26c;d==", "https://h/a@b", "https://u:p@h/a@b?token=t", options{"header.X": "a+b&c;d=="}},
		{"postgres://u:p@ss@h:1,i:2/db?sslmode=require", "postgres://h:1,i:2/db", "postgres://u:p@ss@h:1,i:2/db?sslmode=require", options{}},
		{"kafka://[::1]:9092/a.{table}?tls&tables=a&tables=b", "kafka://[::1]:9092/a.{table}", "kafka://[::1]:9092/a.{table}", options{"tls": "true", "tables": "a,b"}},
	} {
		spec, err := sinks.ParseSpec(c.text)
		require.NoError(t, err, c.text)
		require.Equal(t, c.id, spec.ID())
		require.Equal(t, c.url, spec.URL)
		require.Equal(t, c.options, spec.Options)
	}
}

func TestBadSpecsShowNoSecret(t *testing.T) {
	for _, text := range []string{
		"", "hunter2", "password=hunter2 host=h", "host=h password=a:hunter2",
		"postgres://u:hun#ter2@h/db", "postgres://u:hunter2/x@h/db", "nats://u:hunter2?x@h/s",
		"postgres://u:#hunter2@h/db", "postgres://u:12/hunter2@h/db", "postgres://u:/hunter2@h/db", "https://h/#secret=hunter2%",
	} {
		_, err := sinks.ParseSpec(text)
		require.Error(t, err, text)
		require.NotContains(t, err.Error(), "ter2")
	}
}

func read(t *testing.T, text string) *sinks.Options {
	spec, err := sinks.ParseSpec(text)
	require.NoError(t, err)
	return spec.Read()
}

func TestOptions(t *testing.T) {
	path := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(path, []byte("from file\n"), 0o600))
	t.Setenv("SINK_TEST_SECRET", "from env")
	o := read(t, `stdout#n=3&size=2KiB&wait=1m&list=a, "b,c"&on&x=env:SINK_TEST_SECRET&y=file:`+path)
	require.Equal(t, 3, o.Int("n", 0, 1, 5))
	require.EqualValues(t, 2048, o.Size("size", 0))
	require.Equal(t, time.Minute, o.Duration("wait", 0))
	require.Equal(t, []string{"a", `"b,c"`}, o.List("list"))
	require.True(t, o.Bool("on", false))
	require.Equal(t, "from env", o.Secret("x", ""))
	require.Equal(t, "from file", o.Secret("y", ""))
	require.Equal(t, "env:as is", o.Secret("z", "env:as is"))
	require.NoError(t, o.Err())

	o = read(t, "stdout#rotat=1h")
	o.Duration("rotate", 0)
	require.EqualError(t, o.Err(), "sink stdout: unknown option rotat; did you mean rotate?")

	o = read(t, "stdout#x=env:SINK_TEST_UNSET")
	o.Secret("x", "")
	require.ErrorContains(t, o.Err(), "$SINK_TEST_UNSET is not set")
}
