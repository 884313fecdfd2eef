package pgtest

import (
	"errors"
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

// PgBouncer starts a pooler in transaction mode before the server and returns
// its host:port, for DB.Via. Each setting is "name=value".
func (s *Server) PgBouncer(t testing.TB, settings ...string) (addr string) {
	t.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	require.NoError(t, err, "run `make tools`")
	folder, err := newFolder()
	require.NoError(t, err)
	port, err := freePort()
	require.NoError(t, err)

	users, config := filepath.Join(folder, "users"), filepath.Join(folder, "pgbouncer.ini")
	require.NoError(t, errors.Join(
		os.WriteFile(users, fmt.Appendf(nil, "%q %q\n", Superuser, Password), 0o600),
		os.WriteFile(config, fmt.Appendf(nil, pgBouncerConfig, s.Port, port, users, strings.Join(settings, "\n")), 0o600),
		giveToServer(folder)))
	pooler, err := startDaemon(folder, command(program, config), func(int) bool {
		return strings.Contains(readLog(folder), "process up")
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, errors.Join(pooler.stop(syscall.SIGKILL), os.RemoveAll(folder))) })
	return loopback(port)
}
