package delivery_test

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/rig"
	"github.com/pgwake/pgwake/tests/sinktest"
)

func TestRunTriesARefusingSinkUntilItIsMended(t *testing.T) {
	r := inMode(t, event.Xmin)
	hook, replica, token := sinktest.NewWebhook(t), r.Server.Database(t), filepath.Join(r.Dir, "token")
	require.NoError(t, os.WriteFile(token, []byte("old"), 0o600))
	sinks := []string{"--sink", "hook=" + hook.URL + "#header.Authorization=file:" + token, "--sink", "replica=" + replica.URL}
	r.Exec(twoTables)
	r.Sync(sinks...)
	hook.SetAnswer(func(request sinktest.Request, _ http.Header) int {
		if request.Header.Get("Authorization") != "new" {
			return http.StatusUnauthorized
		}
		return http.StatusOK
	})
	replica.Exec("alter table a add constraint small check (id < 3)")
	r.Exec("insert into a values (3)")
	fails(r, r.Capture("sync", append(sinks, "--retry-for", "1h")...), "401", "small")

	// Every sink of this run refuses.
	process := r.Start(append([]string{"run", "--mode", "xmin", "--interval", "50ms"}, sinks...)...)
	rig.Until(t, "both to be tried again", func() bool { return strings.Count(process.Log(), "until its destination is mended") >= 4 })
	require.Contains(t, r.Must("status").Stdout, "critical: sink hook")
	require.NoError(t, os.WriteFile(token, []byte("new"), 0o600))
	replica.Exec("alter table a drop constraint small")
	rig.Until(t, "both to be mended", func() bool {
		return sinkStatus(r, "hook").State == "active" && sinkStatus(r, "replica").State == "active"
	})
	require.Equal(t, []string{"insert a 3"}, posted(t, hook).Of(event.Insert).Brief())
	require.Len(t, replica.Strings("select id from a"), 3)
	process.Stop()
}

func TestRunEndsIfNoSinkCanBeOpened(t *testing.T) {
	r := inMode(t, event.Xmin)
	r.Exec(twoTables)
	fails(r, []string{"run", "--mode", "xmin", "--interval", "50ms", "--sink", "file:/dev/null#compress=gzip"}, "not a regular file")
}

func TestAScheduledRunOutlastsARefusal(t *testing.T) {
	r := inMode(t, event.Xmin)
	hook := sinktest.NewWebhook(t)
	hook.SetAnswer(answering(http.StatusForbidden))
	r.Exec(twoTables)
	process := r.Start("run", "--schedule", "@every 1s", "--sink", "hook="+hook.URL)
	process.AwaitLog("the scheduled run failed")
	fails(r, []string{"forget", "hook"}, "in use")
	hook.SetAnswer(nil)
	process.AwaitLog("synced")
	require.Len(t, posted(t, hook).Brief(), 3)
}

func TestARefusedRowIsInTheLogAndNotOnThePage(t *testing.T) {
	r := inMode(t, event.Xmin)
	hook := sinktest.NewWebhook(t)
	r.Flags = []string{"--sink", "hook=" + hook.URL}
	r.Seed("create table users (email text primary key)")
	hook.SetAnswer(answering(http.StatusUnprocessableEntity))
	r.Exec("insert into users values ('ada@example.com')")
	process := r.Run("--listen", "127.0.0.1:0")
	id := r.AwaitEvents(1)[0].ID
	process.AwaitLog("ada@example.com")
	page := regexp.MustCompile(`http://127.0.0.1:\d+/`).FindString(process.Log()[strings.Index(process.Log(), "status page"):])
	for path, names := range map[string]string{"status.json": id, "readyz": id, "metrics": "sink_up"} {
		response, err := http.Get(page + path)
		require.NoError(t, err)
		body, err := io.ReadAll(response.Body)
		require.NoError(t, errors.Join(err, response.Body.Close()))
		require.Contains(t, string(body), names)
		require.NotContains(t, string(body), "ada@")
	}
	process.Stop()
	require.NotContains(t, r.Must("status", "--json").Stdout, "ada@")
}

func TestAClosedPipeDoesNotCutASyncShortForOtherSinks(t *testing.T) {
	r := inMode(t, event.Xmin)
	r.Exec(twoTables)
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer writer.Close()
	require.NoError(t, reader.Close())
	command := r.Shell().Command(r.Capture("sync", "--sink", "stdout")...)
	command.Stdout = writer
	rig.Start(t, command).Exits(1)
	r.RequireInSync("a", "b")
}
