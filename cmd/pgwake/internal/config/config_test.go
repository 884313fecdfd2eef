package config

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/pgwake/pgwake"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks"
)

// load reads the settings in a fresh directory that holds toml as pgwake.toml.
func load(t *testing.T, toml string, args ...string) (*Config, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if toml != "" {
		require.NoError(t, os.WriteFile("pgwake.toml", []byte(toml), 0o600))
	}
	flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
	AddFlags(flags, ^Group(0))
	require.NoError(t, flags.Parse(args))
	file, err := ReadFile("")
	if err != nil {
		return nil, err
	}
	return Load(flags, file)
}

func mustLoad(t *testing.T, toml string, args ...string) *Config {
	t.Helper()
	c, err := load(t, toml, args...)
	require.NoError(t, err)
	return c
}

func secretFile(t *testing.T, text string) string {
	t.Helper()
	path := t.TempDir() + "/secret"
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestDefaults(t *testing.T) {
	c := mustLoad(t, "")
	require.Equal(t, "./pgwake-state", c.Options.StateDir)
	require.Equal(t, time.Second, c.Options.Interval)
	require.Equal(t, time.Minute, c.Options.RetryFor)
	now := time.Now()
	require.True(t, pgwake.Daily.Next(now).Equal(c.Options.Reconcile.Next(now)))
	require.Nil(t, c.Schedule)
	// Unset, these leave what the stream has stored.
	require.Empty(t, c.Mode)
	require.Empty(t, c.Options.Name)
	require.Zero(t, c.Options.MaxWAL)
	require.Nil(t, c.Options.Retain)
}

func TestExamplesAreTheLibrarysDefaults(t *testing.T) {
	c := new(Config)
	for _, setting := range c.Settings() {
		if strings.HasSuffix(setting.Help, "for a new stream)") {
			require.Contains(t, setting.Help, "("+setting.Example+" for")
			require.NoError(t, setting.set(setting.Example))
		}
	}
	require.Equal(t, pgwake.Options{MaxWAL: pgwake.DefaultMaxWAL, MaxQueue: pgwake.DefaultMaxQueue, MaxLog: pgwake.DefaultMaxLog,
		Retain: new(pgwake.DefaultRetain)}, c.Options)
}

func TestZeroAndNeverAreNotTakenForDefaults(t *testing.T) {
	c := mustLoad(t, "", "--retry-for", "0", "--schedule", "never")
	require.Negative(t, c.Options.RetryFor)
	require.Nil(t, c.Schedule)
}

func TestPrecedence(t *testing.T) {
	const toml = "name = 'file'\nmode = 'xmin'\ninterval = '3s'\ntable = ['a', 'b']\nbefore = true\nexclude_table = 'c'"
	t.Setenv("PGWAKE_NAME", "variable")
	t.Setenv("PGWAKE_MODE", "trigger")
	t.Setenv("PGWAKE_INTERVAL", "")
	c := mustLoad(t, toml, "--name", "flag", "--table", "x", "--before=false")
	require.Equal(t, "flag", c.Options.Name)
	require.Equal(t, event.Trigger, c.Mode)
	require.Equal(t, 3*time.Second, c.Options.Interval)
	require.Equal(t, []string{"x"}, c.Selection.Tables)
	require.Equal(t, []string{"c"}, c.Selection.ExcludeTables)
	require.False(t, c.Selection.Before)
}

func TestValues(t *testing.T) {
	t.Setenv("PGWAKE_TABLE", "a, \"b,c\".d\ne")
	t.Setenv("PGWAKE_SINK", "kafka://a:1,b:2/t\nfile:my events")
	c := mustLoad(t, "srid = 3857\ntile-buffer = 0.25\nlisten = 9187", "--max-wal", "1.5 GiB", "--retain", "7d12h", "--reconcile", "never",
		"--filter", "t:a in (1, 2)", "--geometry", "EWKB")
	require.Equal(t, []string{"a", `"b,c".d`, "e"}, c.Selection.Tables)
	require.Equal(t, []string{"t:a in (1, 2)"}, c.Selection.Filters)
	require.Equal(t, "kafka://a:1,b:2/t", c.Sinks[0].URL)
	require.Equal(t, "file:my events", c.Sinks[1].URL)
	require.EqualValues(t, 3<<29, c.Options.MaxWAL)
	require.Equal(t, 180*time.Hour, *c.Options.Retain)
	require.Equal(t, pgwake.Never, c.Options.Reconcile)
	require.EqualValues(t, 3857, c.Format.Geo.SRID)
	require.InDelta(t, 0.25, c.Format.Geo.TileBuffer, 0)
	require.True(t, c.Format.Geo.EWKB)
	require.Equal(t, "127.0.0.1:9187", c.Page.Address)

	for given, want := range map[string]string{":80": "127.0.0.1:80", "0.0.0.0:80": "0.0.0.0:80", "[::1]:80": "[::1]:80"} {
		require.Equal(t, want, mustLoad(t, "", "--listen", given).Page.Address)
	}
}

func TestSinkTables(t *testing.T) {
	t.Setenv("TOKEN", "a&b#c")
	c := mustLoad(t, `
[[sink]]
name = "hook"
url = "https://example.com/in#batch=5"
table = ["a", "b"]
header.Authorization = "Bearer ${TOKEN}"
header.Literal = "$${TOKEN}"

[[sink]]
url = "stdout"`)
	require.Equal(t, []sinks.Spec{
		{Name: "hook", URL: "https://example.com/in", Options: map[string]string{
			"batch": "5", "table": "a,b", "header.Authorization": "Bearer a&b#c", "header.Literal": "${TOKEN}"}},
		{URL: "stdout", Options: map[string]string{}},
	}, c.Sinks)
	require.Len(t, mustLoad(t, `sink = ["stdout", {url = "file:a"}]`).Sinks, 2)
}

func TestFileAsWindowsSavesIt(t *testing.T) {
	const text = "# é\r\nname = 'café'\r\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	for _, toml := range []string{text, "\ufeff" + text, utf16} {
		require.Equal(t, "café", mustLoad(t, toml).Options.Name)
	}
}

func TestFileErrors(t *testing.T) {
	for toml, want := range map[string]string{
		"# top\n\nname = 'a'\ntables = ['x']":        `pgwake.toml:4: unknown key "tables"; did you mean "table"?`,
		"[[sink]]\nurl = 'stdout'\n[[sinks]]\n":      `pgwake.toml:3: unknown key "sinks"; did you mean "sink"?`,
		"\nsource = postgres://a:hunter2@b/c":        "pgwake.toml:2: not valid TOML",
		"\nname =\u00a0'a'":                          "pgwake.toml:2: not valid TOML: the line has a no-break space",
		"name = “a”":                                 "curly quotes",
		"name = 'caf\xe9'":                           "UTF-8",
		"name = 'a'\nname = 'b'":                     "pgwake.toml:2: not valid TOML",
		"max_wal = '1GB'\nmax-wal = '2GB'":           "pgwake.toml:2: max-wal is set twice",
		"\ninterval = 5":                             `pgwake.toml:2: interval: "5" is not a duration`,
		"interval = '0s'":                            "above zero",
		"retain = '-1h'":                             "not a duration",
		"max-log = '1,5GB'":                          "not a size",
		"mode = ['xmin']":                            "one value, not a list",
		"mode = 'wal'":                               "not one of auto, logical, trigger, xmin",
		"table = ''":                                 "the name is empty",
		"[source]\nhost = 'a'":                       "it takes a string",
		"[[sink]]\nname = 'a'":                       "needs a url",
		"mask-key = 'hunter2'":                       "set PGWAKE_MASK_KEY or PGWAKE_MASK_KEY_FILE",
		"reset = true":                               "give --reset",
		"ping-url = 'hunter2'":                       "not an http",
		"source = '${NO_SUCH_VARIABLE}'":             "${NO_SUCH_VARIABLE} is not set",
		"schedule = '0 0 30 2 *'":                    "never comes",
		"#" + strings.Repeat("x", 1<<20):             "over the limit",
		"table = " + strings.Repeat("[", 900_000):    "not valid TOML",
		"table = " + strings.Repeat("{a=", 300_000):  "not valid TOML",
		strings.Repeat("a.", 400_000) + "a = 'deep'": "pgwake.toml:1",
	} {
		_, err := load(t, toml)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
	_, err := ReadFile("missing.toml")
	require.ErrorContains(t, err, "there is no file missing.toml")
}

func TestMisspeltVariable(t *testing.T) {
	t.Setenv("PGWAKE_TABLES", "a")
	t.Setenv("PGWAKE_SERVICE_HOST", "set by Kubernetes")
	t.Setenv("PGWAKE_PORT", "set by Kubernetes")
	require.Equal(t, []string{"PGWAKE_TABLES is not a setting and is ignored; did you mean PGWAKE_TABLE?"}, mustLoad(t, "").Warnings)
}

func TestSecretsFromFiles(t *testing.T) {
	const password = `a b+c&d'e\f%41@/#`
	path := secretFile(t, password+"\r\n")
	for _, source := range []string{"", "host=db password=old", "postgres://u@db/d", "postgresql://u:old@db/d?sslmode=disable&password=older"} {
		parsed, err := pgconn.ParseConfig(mustLoad(t, "", "--source", source, "--password-file", path).Options.Source)
		require.NoError(t, err)
		require.Equal(t, password, parsed.Password, source)
	}
	t.Setenv("PGWAKE_MASK_KEY_FILE", path)
	require.Equal(t, password, mustLoad(t, "").Options.MaskKey)

	_, err := load(t, "", "--password-file", secretFile(t, "\n"))
	require.ErrorContains(t, err, "is empty")
}

func TestWithoutPasswords(t *testing.T) {
	for text, want := range map[string]string{
		"postgres://u:p@ss@db:5432/d":                   "postgres://u@db:5432/d",
		"postgres://u:p/a#s@db/d":                       "postgres://u@db/d",
		"postgres://db:5432/d?user=me@example.com":      "postgres://db:5432/d?user=me@example.com",
		"postgres://u:p@db/d?application_name=a@b":      "postgres://u@db/d?application_name=a@b",
		"postgres://db/d?password=p&sslpassword=q&a=b":  "postgres://db/d?a=b",
		"postgres://db/d?a=b&password=p":                "postgres://db/d?a=b",
		`host=db password = 'a \' b' user=u`:            "host=db user=u",
		`host=db password=a\ b`:                         "host=db",
		"password authentication failed for user \"u\"": "password authentication failed for user \"u\"",
	} {
		require.Equal(t, want, WithoutPasswords(text))
	}
}

func TestTemplate(t *testing.T) {
	given := mustLoad(t, "", "--source", "postgres://u:hunter2@db/d", "--sink", "r=postgres://u:hunter2@copy/d", "--before",
		"--filter", `t:a <> '${X}"'`)
	text, stripped, err := given.Template([]string{"a table named\nname = 'injected'"})
	require.NoError(t, err)
	require.True(t, stripped)
	require.NotContains(t, text, "hunter2")

	read := mustLoad(t, text)
	require.Equal(t, "postgres://u@db/d", read.Options.Source)
	require.Equal(t, "postgres://u@copy/d", read.Sinks[0].URL)
	require.Equal(t, given.Selection, read.Selection)
	require.Empty(t, read.Options.Name)

	// Every example is valid once its comment sign is gone.
	settings, _, _ := strings.Cut(text, "## A sink with options")
	settings = regexp.MustCompile(`(?m)^# ([a-z-]+ = )`).ReplaceAllString(settings, "$1")
	read = mustLoad(t, settings, "--password-file", "")
	for _, setting := range read.Settings() {
		require.Equal(t, setting.InFile(), read.given[setting.Name] != nil, setting.Name)
	}
}

func TestEverySettingIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/configuration.md")
	require.NoError(t, err)
	var want, documented []string
	for _, setting := range new(Config).Settings() {
		name := setting.Name
		if setting.Secret {
			name = setting.Variable()
		}
		want = append(want, name)
		if setting.Default != "" {
			require.Contains(t, string(page), "| `"+name+"` | `"+setting.Default+"` |")
		}
	}
	_, reference, _ := strings.Cut(string(page), "\n## Settings\n")
	reference, _, _ = strings.Cut(reference, "\n## ")
	for _, row := range regexp.MustCompile("(?m)^\\| `([\\w-]+)` \\|").FindAllStringSubmatch(reference, -1) {
		documented = append(documented, row[1])
	}
	require.ElementsMatch(t, want, documented)

	t.Setenv("REPLICA_URL", "postgres://copy/shop")
	t.Setenv("HOOK_TOKEN", "token")
	examples := regexp.MustCompile("(?s)```toml\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	require.NotEmpty(t, examples)
	for _, example := range examples {
		mustLoad(t, example[1])
	}
}
