package pgtest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"
)

// Superuser is the name of every server's superuser.
const Superuser = "postgres"

// Password is the password of every role. It is only checked after RequireTLS.
const Password = "s3cret-pw"

// cacheDir holds templates and conda environments; scripts/with agrees on
// it. Root's home is closed to the user that runs the server.
func cacheDir() string {
	if os.Geteuid() == 0 {
		return "/var/cache/pgwake-dev"
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		dir = os.TempDir()
	}
	return filepath.Join(dir, "pgwake-dev")
}

// findBin returns the folder of the server binaries. With system set it
// ignores $PGWAKE_TEST_PGBIN.
func findBin(system bool) (string, error) {
	if dir := os.Getenv("PGWAKE_TEST_PGBIN"); dir != "" && !system {
		return dir, nil
	}
	// The newest with PostGIS wins: a machine often has a newer bare server too.
	for _, marker := range []string{"lib/postgis-3.so", "bin/postgres"} {
		found, _ := filepath.Glob("/usr/lib/postgresql/[1-9][0-9]/" + marker)
		if len(found) > 0 {
			return filepath.Join(found[len(found)-1], "../../bin"), nil
		}
	}
	found, _ := filepath.Glob(filepath.Join(cacheDir(), "pg[1-9][0-9]/bin/postgres"))
	if len(found) == 0 {
		return "", errors.New("no Postgres server found: run `make tools`, or set PGWAKE_TEST_PGBIN to its bin folder")
	}
	return filepath.Dir(found[len(found)-1]), nil
}

var versionPattern = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// template returns a pristine data folder for the binaries in bin, and their
// major version. It runs initdb only the first time.
func template(bin string) (dir string, version int, err error) {
	banner, err := run(filepath.Join(bin, "postgres"), "--version")
	if err != nil {
		return "", 0, err
	}
	match := versionPattern.FindStringSubmatch(banner)
	if match == nil {
		return "", 0, fmt.Errorf("no version in %q", banner)
	}
	version, _ = strconv.Atoi(match[1])
	args := []string{"--username", Superuser, "--auth", "trust", "--encoding", "UTF8", "--locale", "C", "--no-sync"}
	dir = filepath.Join(cacheDir(), fmt.Sprintf("template-%d-%x", version, xxh3.HashString(bin+banner+strings.Join(args, " "))))
	if _, err := os.Stat(dir); err == nil {
		return dir, version, nil
	}

	scratch, err := newFolder()
	if err != nil {
		return "", 0, err
	}
	defer os.RemoveAll(scratch)
	if _, err := run(filepath.Join(bin, "initdb"), append(args, scratch)...); err != nil {
		return "", 0, err
	}
	if err := os.MkdirAll(cacheDir(), 0o755); err != nil {
		return "", 0, err
	}
	// Other processes may be doing the same; the first rename wins.
	staged, err := os.MkdirTemp(cacheDir(), "staged-")
	if err != nil {
		return "", 0, err
	}
	defer os.RemoveAll(staged)
	if err := os.CopyFS(staged, os.DirFS(scratch)); err != nil {
		return "", 0, err
	}
	if err := os.Rename(staged, dir); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", 0, err
	}
	return dir, version, nil
}
