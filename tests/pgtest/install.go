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

// cacheDir holds pristine data folders, and what scripts/with has fetched.
// Root's home is closed to the user that runs the server.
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

// findBin returns the folder of the server binaries under test.
func findBin() (string, error) {
	if dir := os.Getenv("PGWAKE_TEST_PGBIN"); dir != "" {
		return dir, nil
	}
	return findSystemBin()
}

// findSystemBin returns the folder of the distribution's server binaries, or
// failing that of conda-forge's.
func findSystemBin() (string, error) {
	for _, marker := range []string{
		// scripts/with unpacks this one if the machine's own lacks an extension.
		filepath.Join(cacheDir(), "postgres/server/bin/postgres"),
		// A machine often has a newer server without PostGIS too.
		"/usr/lib/postgresql/[1-9][0-9]/lib/postgis-3.so",
		"/usr/lib/postgresql/[1-9][0-9]/bin/postgres",
		filepath.Join(cacheDir(), "pg[1-9][0-9]/bin/postgres"),
	} {
		found, _ := filepath.Glob(marker)
		if len(found) > 0 {
			newest := found[len(found)-1]
			return filepath.Join(newest, "../../bin"), nil
		}
	}
	return "", errors.New("no Postgres server found: run `make tools`, or set PGWAKE_TEST_PGBIN to its bin folder")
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
