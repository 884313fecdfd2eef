// Package install_test follows docs/install.md from a local git repository.
package install_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const consumer = `package main

import (
	"fmt"

	"github.com/pgwake/pgwake"
)

func main() { fmt.Printf("%T", pgwake.Options{}) }
`

func TestFromAGitURL(t *testing.T) {
	checkout, err := filepath.Abs("../..")
	require.NoError(t, err)
	user := newUser(t, checkout)
	user.env = append(user.env, "PGWAKE_GIT_URL="+publish(t, user, checkout))
	setUp := instructions(t, "From your own git URL")

	t.Run("the command", func(t *testing.T) {
		user.run(t, setUp+instructions(t, "The command"))
		commit := user.run(t, "git -C pgwake.git rev-parse --short=12 HEAD")
		require.Regexp(t, `^pgwake v0\.0\.0-\d+-`+commit+`$`, user.run(t, "go/bin/pgwake --version"))
	})
	t.Run("the library", func(t *testing.T) {
		module := filepath.Join(user.dir, "consumer")
		require.NoError(t, os.Mkdir(module, 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(module, "main.go"), []byte(consumer), 0o600))
		user.run(t, "cd consumer\ngo mod init example.com/consumer\n"+setUp+instructions(t, "The library"))
		require.Equal(t, "pgwake.Options", user.run(t, "cd consumer\ngo run ."))
	})
}

// instructions returns the first shell block under a heading of the page.
func instructions(t *testing.T, heading string) string {
	page, err := os.ReadFile("../../docs/install.md")
	require.NoError(t, err)
	match := regexp.MustCompile("(?s)# " + heading + "\n.*?```sh\n(.*?)```").FindSubmatch(page)
	require.NotNil(t, match, "no commands under %q", heading)
	return string(match[1])
}

// shell runs scripts in a folder.
type shell struct {
	dir string
	env []string
}

func (s shell) run(t *testing.T, script string) string {
	t.Helper()
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), "sh", "-ec", script)
	command.Dir = s.dir
	command.Env = s.env
	command.Stderr = &stderr
	stdout, err := command.Output()
	require.NoError(t, err, "%s\n%s", script, &stderr)
	return strings.TrimSpace(string(stdout))
}

// newUser returns a shell with an empty home folder and no use of the network.
// Its module cache is its own, so that the real one never has this test's pgwake.
func newUser(t *testing.T, checkout string) shell {
	developer := shell{dir: checkout}
	// These put all that the install needs into the real module cache, which then serves as the proxy.
	developer.run(t, "go mod graph; go list -deps ./cmd/pgwake")

	home := t.TempDir()
	user := shell{dir: home, env: []string{
		"HOME=" + home,
		"PATH=" + os.Getenv("PATH"),
		"GIT_ALLOW_PROTOCOL=file",
		"GOPROXY=file://" + developer.run(t, "go env GOMODCACHE") + "/cache/download",
		"GOSUMDB=off",
		// With the settings of `make build`, its compiled packages are reused.
		"GOCACHE=" + developer.run(t, "go env GOCACHE"),
		"CGO_ENABLED=0",
		"GOFLAGS=-trimpath -modcacherw",
	}}
	// Go's telemetry process would write to the home folder while it is being removed.
	user.run(t, "go telemetry off")
	return user
}

// publish commits the checkout's files to a new repository, and returns its URL.
func publish(t *testing.T, user shell, checkout string) string {
	user.env = append(user.env, "GIT_WORK_TREE="+checkout, "GIT_DIR="+filepath.Join(user.dir, "pgwake.git"))
	user.run(t, `git init --quiet
		git add --all
		git -c user.name=test -c user.email=test@example.com commit --quiet --message=pgwake`)
	return "file://" + filepath.Join(user.dir, "pgwake.git")
}
