package pgtest

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
)

// cleanupScript waits for the end of its input, which comes however this process
// ends. It then stops the servers in the folder $1, and removes the folder.
const cleanupScript = `
read -r _
pids=$(cat "$1"/*/pid 2>/dev/null)
for pid in $pids; do kill -QUIT "$pid"; done
for pid in $pids; do
	tries=0
	while kill -0 "$pid" && [ $((tries += 1)) -lt 100 ]; do sleep 0.05; done
done
rm -rf "$1"`

// workspace is this process's folder, and the shell that runs cleanupScript on it.
var workspace struct {
	sync.Mutex
	dir          string
	cleanup      *exec.Cmd
	cleanupInput io.Closer
}

// newFolder makes a folder in the workspace that belongs to the server's user.
func newFolder() (string, error) {
	workspace.Lock()
	defer workspace.Unlock()
	if workspace.dir == "" {
		if err := createWorkspace(); err != nil {
			return "", err
		}
	}
	dir, err := os.MkdirTemp(workspace.dir, "")
	if err != nil {
		return "", err
	}
	return dir, giveToServer(dir)
}

func createWorkspace() error {
	dir, err := os.MkdirTemp("", "pgtest-")
	if err != nil {
		return err
	}
	if err := giveToServer(dir); err != nil {
		return err
	}
	cleanup := exec.Command("/bin/sh", "-c", cleanupScript, "pgtest-cleanup", dir)
	cleanup.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // so that Ctrl-C does not end it too
	input, err := cleanup.StdinPipe()
	if err != nil {
		return err
	}
	if err := cleanup.Start(); err != nil {
		return err
	}
	workspace.dir = dir
	workspace.cleanup = cleanup
	workspace.cleanupInput = input
	return nil
}

// Shutdown stops every server of this process and removes its files. Without
// it the same happens a moment after the process ends.
func Shutdown() {
	workspace.Lock()
	defer workspace.Unlock()
	if workspace.dir != "" {
		_ = workspace.cleanupInput.Close()
		_ = workspace.cleanup.Wait()
		workspace.dir = ""
	}
}

// giveToServer makes path, and all under it, private to the server's user.
func giveToServer(path string) error {
	owner, err := serverUser()
	if err != nil {
		return err
	}
	if err := os.Chmod(path, 0o700); err != nil {
		return err
	}
	if owner == nil {
		return nil
	}
	return filepath.WalkDir(path, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, int(owner.Uid), int(owner.Gid))
	})
}

// writeForServer writes a file that is private to the server's user.
func writeForServer(path string, content []byte) error {
	if err := os.WriteFile(path, content, 0o600); err != nil {
		return err
	}
	return giveToServer(path)
}

// serverUser is who runs the servers; nil means the current user.
var serverUser = sync.OnceValues(func() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	for _, name := range []string{"postgres", "nobody"} {
		if found, err := user.Lookup(name); err == nil {
			uid, _ := strconv.ParseUint(found.Uid, 10, 32)
			gid, _ := strconv.ParseUint(found.Gid, 10, 32)
			return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, nil
		}
	}
	return nil, errors.New("the server cannot run as root, and there is no user postgres or nobody")
})
