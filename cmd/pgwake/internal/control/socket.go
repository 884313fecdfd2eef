package control

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
)

const (
	socketName = "control.sock"
	// maxSocketPath is what sockaddr_un holds on macOS. Linux holds four more.
	maxSocketPath = 103
)

// withSocketPath calls use with a path of dir's socket that is short enough for
// the kernel, through a symbolic link if need be.
func withSocketPath[T any](dir string, use func(path string) (T, error)) (none T, err error) {
	// A path that begins with @ would name an abstract socket, open to anyone.
	if dir, err = filepath.Abs(dir); err != nil {
		return none, err
	}
	if path := filepath.Join(dir, socketName); len(path) <= maxSocketPath {
		return use(path)
	}
	parent := os.TempDir()
	if len(parent) > maxSocketPath/2 {
		parent = "/tmp"
	}
	private, err := os.MkdirTemp(parent, "pgwake")
	if err != nil {
		return none, err
	}
	defer os.RemoveAll(private)
	link := filepath.Join(private, "state")
	if err := os.Symlink(dir, link); err != nil {
		return none, err
	}
	return use(filepath.Join(link, socketName))
}

// listenSocket replaces any socket that a killed process left. The caller holds
// the folder, and removes the socket before it lets go.
func listenSocket(dir string) (net.Listener, error) {
	return withSocketPath(dir, func(path string) (net.Listener, error) {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
		if err != nil {
			return nil, err
		}
		listener.SetUnlinkOnClose(false)
		if err := os.Chmod(path, 0o600); err != nil {
			return nil, errors.Join(err, listener.Close())
		}
		return listener, nil
	})
}
