package pgtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/require"
)

// RequireTLS restarts the server so that it accepts only TLS connections that
// pass SCRAM. It returns the path of the certificate, for sslrootcert, which
// is valid for 127.0.0.1 and not for localhost.
func (s *Server) RequireTLS() (certificate string) {
	s.t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(s.t, err)
	self := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "pgtest"},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(24 * time.Hour),
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	certDER, err := x509.CreateCertificate(rand.Reader, self, self, key.Public(), key)
	require.NoError(s.t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(s.t, err)

	for name, content := range map[string][]byte{
		"server.crt":  pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
		"server.key":  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
		"pg_hba.conf": []byte("hostssl all,replication all 127.0.0.1/32 scram-sha-256\n"),
	} {
		path := filepath.Join(s.Dir, name)
		require.NoError(s.t, errors.Join(os.WriteFile(path, content, 0o600), giveToServer(path)))
	}
	require.NoError(s.t, s.admin("ALTER ROLE "+Superuser+" PASSWORD '"+Password+"'"))
	s.Restart("ssl=on")
	return filepath.Join(s.Dir, "server.crt")
}
