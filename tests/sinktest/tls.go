package sinktest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/tests/tlstest"
)

// Certificate returns the path of a file that holds [tlstest.PEM].
func Certificate(t testing.TB) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "loopback.pem")
	require.NoError(t, os.WriteFile(path, tlstest.PEM(t), 0o600))
	return path
}
