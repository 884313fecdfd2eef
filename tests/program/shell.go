package program

import (
	"os"
	"os/exec"
	"slices"
	"strings"
)

// Shell prepares commands as a user would type them in one folder.
type Shell struct {
	// Binary is the absolute path of pgwake.
	Binary string
	// Dir is the working folder and the home folder.
	Dir string
	// Env holds further variables. The last value of a name wins.
	Env []string
}

// Command prepares pgwake.
func (s Shell) Command(args ...string) *exec.Cmd { return s.prepare(s.Binary, args) }

// Script prepares sh to run a script in which $0 is pgwake, and $1 and so on are args.
func (s Shell) Script(script string, args ...string) *exec.Cmd {
	return s.prepare("sh", append([]string{"-c", script, s.Binary}, args...))
}

func (s Shell) prepare(name string, args []string) *exec.Cmd {
	// A developer's PGHOST or PGWAKE_SINK must not point a test at a real server.
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "PG") })
	// The race detector would otherwise sleep for a second at every exit.
	env = append(env, "HOME="+s.Dir, "GORACE=atexit_sleep_ms=0")
	if coverDir != "" {
		env = append(env, "GOCOVERDIR="+coverDir)
	}
	command := exec.Command(name, args...)
	command.Dir = s.Dir
	command.Env = append(env, s.Env...)
	return command
}
