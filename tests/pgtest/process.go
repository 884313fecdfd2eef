package pgtest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// patience bounds every wait. It is long because test machines are busy.
const patience = 90 * time.Second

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

// janitorScript waits for the end of its input, then clears the folder $1.
const janitorScript = `
read -r _
pids=$(cat "$1"/*/pid 2>/dev/null)
for pid in $pids; do kill -QUIT "$pid"; done
for pid in $pids; do
	tries=0
	while kill -0 "$pid" && [ $((tries += 1)) -lt 100 ]; do sleep 0.05; done
done
rm -rf "$1"`

// workspace is this process's folder, and the shell that will remove it.
var workspace struct {
	sync.Mutex
	dir      string
	janitor  *exec.Cmd
	lifeline io.Closer
}

// newFolder makes a folder in the workspace that belongs to the server's user.
func newFolder() (string, error) {
	workspace.Lock()
	defer workspace.Unlock()
	if workspace.dir == "" {
		dir, err := os.MkdirTemp("", "pgtest-")
		if err != nil {
			return "", err
		}
		janitor := exec.Command("/bin/sh", "-c", janitorScript, "pgtest-janitor", dir)
		janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of Ctrl-C
		lifeline, err := janitor.StdinPipe()
		if err != nil {
			return "", err
		}
		if err := errors.Join(giveToServer(dir), janitor.Start()); err != nil {
			return "", err
		}
		workspace.dir, workspace.janitor, workspace.lifeline = dir, janitor, lifeline
	}
	dir, err := os.MkdirTemp(workspace.dir, "")
	if err != nil {
		return "", err
	}
	return dir, giveToServer(dir)
}

// Shutdown stops every server of this process and removes its files. Without
// it the same happens a moment after the process ends.
func Shutdown() {
	workspace.Lock()
	defer workspace.Unlock()
	if workspace.dir != "" {
		_ = workspace.lifeline.Close()
		_ = workspace.janitor.Wait()
		workspace.dir = ""
	}
}

// giveToServer makes path, and all under it, private to the server's user.
func giveToServer(path string) error {
	owner, err := serverUser()
	if err != nil {
		return err
	}
	if owner == nil {
		return os.Chmod(path, 0o700)
	}
	return errors.Join(os.Chmod(path, 0o700), filepath.WalkDir(path, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, int(owner.Uid), int(owner.Gid))
	}))
}

// command prepares a program to run as the server's user. It gets neither the
// caller's PG variables nor the signals that a terminal sends to the caller.
func command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	owner, _ := serverUser() // newFolder reports the error
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: owner, Setsid: true}
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "TZ=UTC"}
	if locales := filepath.Join(cacheDir(), "locale"); exists(locales) {
		cmd.Env = append(cmd.Env, "LOCPATH="+locales)
	}
	// PostGIS's PROJ library does not find its data outside /usr by itself.
	if data := filepath.Join(program, "../../share/proj"); exists(data) {
		cmd.Env = append(cmd.Env, "PROJ_DATA="+data, "PROJ_LIB="+data, "PROJ_NETWORK=OFF")
	}
	return cmd
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func run(program string, args ...string) (string, error) {
	output, err := command(program, args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", program, err, strings.TrimSpace(string(output)))
	}
	return string(output), nil
}

// daemon is a running server, known to the janitor by the file "pid".
type daemon struct {
	process *os.Process
	exited  chan struct{}
}

// startDaemon runs cmd, logging into folder, and waits until it is ready.
func startDaemon(folder string, cmd *exec.Cmd, ready func(pid int) bool) (*daemon, error) {
	log, err := os.OpenFile(filepath.Join(folder, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	d := &daemon{process: cmd.Process, exited: make(chan struct{})}
	pidFile := filepath.Join(folder, "pid")
	err = os.WriteFile(pidFile, fmt.Appendln(nil, d.process.Pid), 0o600)
	go func() {
		_ = cmd.Wait()
		_ = os.Remove(pidFile)
		close(d.exited)
	}()
	if err == nil {
		err = await(cmd.Path+" to start", func() (bool, error) {
			select {
			case <-d.exited:
				return false, fmt.Errorf("%s exited: %s", cmd.Path, readLog(folder))
			default:
				return ready(d.process.Pid), nil
			}
		})
	}
	if err != nil {
		return nil, errors.Join(err, d.stop(syscall.SIGQUIT))
	}
	return d, nil
}

func (d *daemon) stop(signal syscall.Signal) error {
	_ = d.process.Signal(signal) // fails only if it has already exited
	select {
	case <-d.exited:
		return nil
	case <-time.After(patience):
		return fmt.Errorf("process %d is still running %s after %s", d.process.Pid, patience, signal)
	}
}

func readLog(folder string) string {
	log, _ := os.ReadFile(filepath.Join(folder, "log"))
	return string(log)
}

// await polls for what a server gives no signal of.
func await(what string, done func() (bool, error)) error {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if ok, err := done(); ok || err != nil {
			return err
		}
	}
	return fmt.Errorf("waited %s for %s", patience, what)
}

// freePort picks below the range that outgoing connections use, so that a
// stopped server finds its port still free.
func freePort() (port int, err error) {
	for range 100 {
		port = 15000 + rand.IntN(15000)
		var listener net.Listener
		if listener, err = net.Listen("tcp", loopback(port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, err
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
