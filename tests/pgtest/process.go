package pgtest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// timeout bounds every wait. It is long because test machines are busy.
const timeout = 90 * time.Second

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

// daemon is a running server, which cleanupScript finds by the file "pid".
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
	case <-time.After(timeout):
		return fmt.Errorf("process %d is still running %s after %s", d.process.Pid, timeout, signal)
	}
}

func readLog(folder string) string {
	log, _ := os.ReadFile(filepath.Join(folder, "log"))
	return string(log)
}

// await polls for a state that a server does not announce.
func await(what string, done func() (bool, error)) error {
	for deadline := time.Now().Add(timeout); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if ok, err := done(); ok || err != nil {
			return err
		}
	}
	return fmt.Errorf("waited %s for %s", timeout, what)
}

// freePort picks a port below the range that outgoing connections use, so that a
// stopped server finds its port still free.
func freePort() (port int, err error) {
	for range 100 {
		port = 15000 + rand.IntN(15000)
		var listener net.Listener
		listener, err = net.Listen("tcp", loopback(port))
		if err == nil {
			return port, listener.Close()
		}
	}
	return 0, err
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
