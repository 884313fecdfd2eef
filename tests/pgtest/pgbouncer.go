package pgtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Round robin hands a client another server connection whenever it can, which
// shows up any state that outlives a transaction.
const pgBouncerConfig = `[databases]
* = host=127.0.0.1 port=%d auth_user=` + Superuser + `
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = trust
auth_file = %s
pool_mode = transaction
server_round_robin = 1
%s
`

// PgBouncer starts a pooler in transaction mode in front of the server and returns
// its host:port, for DB.Via. Each setting is "name=value".
func (s *Server) PgBouncer(t testing.TB, settings ...string) (addr string) {
	t.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	require.NoError(t, err, "run the tests through `make test` or `scripts/with pgbouncer --`")
	folder, err := newFolder()
	require.NoError(t, err)
	port, err := freePort()
	require.NoError(t, err)

	users := filepath.Join(folder, "users")
	require.NoError(t, writeForServer(users, fmt.Appendf(nil, "%q %q\n", Superuser, Password)))
	config := filepath.Join(folder, "pgbouncer.ini")
	require.NoError(t, writeForServer(config, fmt.Appendf(nil, pgBouncerConfig, s.Port, port, users, strings.Join(settings, "\n"))))
	pooler, err := startDaemon(folder, command(program, config), func(int) bool {
		return strings.Contains(readLog(folder), "process up")
	})
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, pooler.stop(syscall.SIGKILL))
		require.NoError(t, os.RemoveAll(folder))
	})
	return loopback(port)
}
