// Package config gathers pgwake's settings from flags, PGWAKE_* variables and
// pgwake.toml, in that order of precedence.
//
// One table, Settings, names every setting. The flags, the variables, the keys
// of the file and the template that `pgwake init` writes all derive from it,
// and each value passes through the same parser wherever it came from. A list
// is taken whole from the first place that has it; lists are never merged.
package config
