package pgwake

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/pgwake/pgwake/store"
)

// Exists reports whether dir is a state folder.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "db"))
	return err == nil
}

// lockFolder creates the state folder if need be, and keeps other Streams out of it.
func lockFolder(dir string) (*flock.Flock, error) {
	// A folder that was made empty for it, as a volume is, is closed to other users too.
	if entries, _ := os.ReadDir(dir); len(entries) == 0 {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, fmt.Errorf("cannot create the state folder: %w; choose a writable Options.StateDir", err)
		}
		_ = os.Chmod(dir, 0o700) // it may be another user's, and its subfolders are closed anyway
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, &store.Error{Dir: dir, Err: err}
	}
	if !locked {
		holder, _ := os.ReadFile(lock.Path())
		return nil, &InUseError{dir, strings.TrimSpace(string(holder))}
	}
	host, _ := os.Hostname()
	holder := fmt.Sprintf("pgwake with pid %d on %s, since %s\n", os.Getpid(), host, time.Now().UTC().Format(time.RFC3339))
	if err := os.WriteFile(lock.Path(), []byte(holder), 0o600); err != nil {
		return nil, errors.Join(&store.Error{Dir: dir, Err: err}, lock.Close())
	}
	return lock, nil
}
