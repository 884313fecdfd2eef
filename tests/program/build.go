package program

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// Version is what the built binary reports.
const Version = "0.0.0-test"

// coverDir is where the binary writes its coverage counters. Empty means that it has none.
var coverDir = os.Getenv("PGWAKE_TEST_COVERDIR")

// Race reports whether this process, and so the binary, has the race detector.
func Race() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// Build returns the path of an up-to-date pgwake, in the checkout's bin folder.
func Build() (string, error) { return buildOnce() }

var buildOnce = sync.OnceValues(build)

func build() (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	if err := dependOnSources(root); err != nil {
		return "", err
	}
	var flags []string
	if Race() {
		flags = append(flags, "-race")
	}
	if coverDir != "" {
		flags = append(flags, "-cover")
	}
	dir := filepath.Join(root, "bin", "test"+strings.Join(flags, ""))

	// Suites run side by side. Without the lock each would link the binary, and
	// one might run it while another was writing it.
	lock, err := lockFolder(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()

	binary := filepath.Join(dir, "pgwake")
	args := []string{"build", "-C", root, "-o", binary, "-buildvcs=false", "-ldflags=-w -X main.version=" + Version}
	output, err := exec.Command("go", slices.Concat(args, flags, []string{"./cmd/pgwake"})...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("building pgwake: %w: %s", err, output)
	}
	return binary, nil
}

func moduleRoot() (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("finding go.mod: %w", err)
	}
	return filepath.Dir(strings.TrimSpace(string(goMod))), nil
}

// dependOnSources lists the checkout's folders, which `go test` records as
// inputs of the test. A suite does not import the command, so otherwise its
// cached result would outlive a change to the product.
func dependOnSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains([]string{".git", "bin", "dist"}, entry.Name()) {
			return fs.SkipDir
		}
		return err
	})
}

// lockFolder makes a folder and waits for its lock, which closing the file releases.
func lockFolder(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX); err != nil {
		folder.Close()
		return nil, err
	}
	return folder, nil
}
