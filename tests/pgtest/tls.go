package pgtest

import (
	"path/filepath"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/tests/tlstest"
)

// RequireTLS restarts the server so that it accepts only TLS connections that
// pass SCRAM. It returns the path of the certificate, for sslrootcert, which
// is valid for 127.0.0.1 and not for localhost.
func (s *Server) RequireTLS() (certificate string) {
	s.t.Helper()
	certificate = filepath.Join(s.Dir, "server.pem")
	require.NoError(s.t, writeForServer(certificate, tlstest.PEM(s.t)))
	const hba = "hostssl all,replication all 127.0.0.1/32 scram-sha-256\n"
	require.NoError(s.t, writeForServer(filepath.Join(s.Dir, "pg_hba.conf"), []byte(hba)))
	require.NoError(s.t, s.admin("ALTER ROLE "+Superuser+" PASSWORD '"+Password+"'"))
	s.Restart("ssl=on", "ssl_cert_file=server.pem", "ssl_key_file=server.pem")
	return certificate
}
