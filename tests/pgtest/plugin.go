package pgtest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
)

// allowPlugins returns the setting that permits these output plugins, or
// nothing for a minor release from before that setting.
func allowPlugins(bin string, names ...string) []string {
	const setting = "output_plugin_libraries"
	if known, _ := run(filepath.Join(bin, "postgres"), "--describe-config"); !strings.Contains(known, setting) {
		return nil
	}
	return []string{setting + "=" + strings.Join(append(names, "pgoutput", "test_decoding"), ",")}
}

// CopyPlugin restarts the server with a copy of pgoutput installed and allowed
// under another name, and with any further settings.
func (s *Server) CopyPlugin(name string, settings ...string) {
	s.t.Helper()
	// Debian keeps modules in lib, conda in lib or lib/postgresql.
	found, _ := filepath.Glob(filepath.Join(s.bin, "../lib/pgoutput.*"))
	nested, _ := filepath.Glob(filepath.Join(s.bin, "../lib/postgresql/pgoutput.*"))
	found = append(found, nested...)
	require.NotEmpty(s.t, found, "no pgoutput library beside %s", s.bin)
	library, err := os.ReadFile(found[0])
	require.NoError(s.t, err)
	copied := filepath.Join(s.folder, name+filepath.Ext(found[0]))
	require.NoError(s.t, writeForServer(copied, library))
	s.Restart(slices.Concat(allowPlugins(s.bin, name), []string{"dynamic_library_path=$libdir:" + s.folder}, settings)...)
}
