// Package manual_test holds the docs to the product: their commands run, and
// their links lead somewhere.
package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/tests/pgtest"
	"github.com/pgwake/pgwake/tests/rig"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const root = "../.."

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// follow runs a page's commands that start with pgwake, in order, and returns
// their output. A run is stopped once it has copied the tables.
func follow(r *rig.Rig, page string, env ...string) (output string) {
	shell := r.Shell()
	shell.Env = append(env, "TMPDIR="+r.Dir)
	for _, block := range shellBlock.FindAllStringSubmatch(read(r.T, filepath.Join(root, page)), -1) {
		for line := range strings.Lines(strings.ReplaceAll(block[1], "\\\n", "")) {
			args, ok := strings.CutPrefix(line, "pgwake ")
			if !ok {
				continue
			}
			process := rig.Start(r.T, shell.Script(`exec "$0" `+strings.ReplaceAll(args, "/var/spool", r.Dir)))
			if strings.HasPrefix(line, "pgwake run ") {
				process.AwaitLog("capturing in")
				rig.Until(r.T, "the first copy", func() bool {
					view := r.Status()
					return !view.CurrentAt.IsZero() && view.Sinks[0].LagEvents == 0 && view.Tables[len(view.Tables)-1].Method != "copying"
				})
				process.Stop()
			}
			output += process.Exits(0).Stdout
		}
	}
	return output
}

const orders = "create table orders (id int primary key, status text); insert into orders values (7, 'paid')"

func TestREADME(t *testing.T) {
	t.Parallel()
	server := pgtest.New(t)
	r, replica := rig.New(t, server.Database(t), ""), server.Database(t)
	r.Exec(orders)
	require.Contains(t, follow(r, "README.md", "SOURCE="+r.URL, "REPLICA="+replica.URL), `"after":{"id":7,"status":"paid"}`)
	require.Equal(t, []string{"paid"}, replica.Strings("select status from orders"))
	require.Empty(t, r.Strings("select slot_name from pg_replication_slots"))
}

func TestNightlyCopyGuide(t *testing.T) {
	t.Parallel()
	server := pgtest.New(t, "wal_level=replica")
	owner, replica := server.Database(t), server.Database(t)
	reader := owner.NewRole()
	owner.Exec(orders + "; grant select on orders to " + reader.Role)
	follow(rig.New(t, reader, ""), "docs/nightly-copy.md", "SOURCE="+reader.URL, "REPLICA="+replica.URL)
	require.Equal(t, []string{"paid"}, replica.Strings("select status from orders"))
}

func TestTileCacheGuide(t *testing.T) {
	t.Parallel()
	r := rig.New(t, pgtest.New(t).Database(t), "")
	r.Admin("create extension postgis")
	r.Exec("create table roads (id int primary key, shape geometry); create table buildings (like roads including all)")
	follow(r, "docs/postgis.md", "DATABASE_URL="+r.URL)
	require.Equal(t, "tiles:"+r.Dir+"/expired", r.Status().Sinks[0].ID)
}

var (
	// In code, a call of a generic function looks like a link.
	code        = regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^a-z0-9_ -]`)
)

func TestLinks(t *testing.T) {
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		pages, err := filepath.Glob(filepath.Join(root, pattern))
		require.NoError(t, err)
		require.NotEmpty(t, pages)
		for _, page := range pages {
			prose := code.ReplaceAllString(read(t, page), "")
			for _, match := range link.FindAllStringSubmatch(prose, -1) {
				path, anchor := match[1], match[2]
				target := page
				if path != "" {
					target = filepath.Join(filepath.Dir(page), path)
				}
				_, err := os.Stat(target)
				require.NoError(t, err, page)
				if anchor != "" {
					require.Contains(t, anchors(read(t, target)), anchor, "%s in %s", match[0], page)
				}
			}
		}
	}
}

// anchors returns those that GitHub gives a page's headings.
func anchors(page string) (names []string) {
	for _, title := range heading.FindAllStringSubmatch(page, -1) {
		name := notInAnchor.ReplaceAllString(strings.ToLower(title[1]), "")
		names = append(names, strings.ReplaceAll(name, " ", "-"))
	}
	return names
}
