package config

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/pflag"

	"github.com/pgwake/pgwake"
)

// flagValue keeps a flag's texts for Load, which knows the precedence.
type flagValue struct {
	kind  string
	texts []string
}

func (f *flagValue) String() string { return "" }
func (f *flagValue) Type() string   { return f.kind }
func (f *flagValue) Set(text string) error {
	f.texts = append(f.texts, text)
	return nil
}

// AddFlags defines the flags of the settings in groups. A command that has its
// own flag of the same name keeps it, and Load does not read that one.
func AddFlags(flags *pflag.FlagSet, groups Group) {
	for _, setting := range new(Config).Settings() {
		if setting.Group&groups == 0 || setting.Secret || flags.Lookup(setting.Name) != nil {
			continue
		}
		help := setting.Help
		if setting.list {
			help += " (repeatable)"
		}
		if setting.Default != "" {
			help += " (default " + setting.Default + ")"
		}
		if setting.Arg == "" {
			flags.VarPF(&flagValue{kind: "bool"}, setting.Name, "", help).NoOptDefVal = "true"
		} else {
			flags.Var(&flagValue{kind: setting.Arg}, setting.Name, help)
		}
	}
}

// entry is what one place says of a setting.
type entry struct {
	// where names the place in messages.
	where string
	texts []string
	// sinks are given as tables, in the file.
	sinks []sinkTable
}

// Load returns the settings from the parsed flags, the environment and file,
// which may be nil. It uses file up.
func Load(flags *pflag.FlagSet, file File) (*Config, error) {
	c := &Config{given: map[string][]string{}}
	settings := c.Settings()
	for _, setting := range settings {
		found, err := find(&setting, flags, file)
		switch {
		case err != nil:
			return nil, err
		case found != nil:
			c.given[setting.Name] = found.texts
		case setting.Default != "":
			found = &entry{texts: []string{setting.Default}}
		default:
			continue
		}
		if err := c.apply(&setting, found); err != nil {
			return nil, fmt.Errorf("%s: %w", found.where, err)
		}
	}
	c.Warnings = misspeltVariables(settings)
	err := c.finish()
	return c, err
}

// find returns the entry of the first place that has the setting, or nil.
func find(setting *Setting, flags *pflag.FlagSet, file File) (*entry, error) {
	if flag := flags.Lookup(setting.Name); flag != nil && flag.Changed {
		if value, ok := flag.Value.(*flagValue); ok {
			return &entry{where: "--" + setting.Name, texts: value.texts}, nil
		}
	}
	if setting.FlagOnly {
		return nil, nil
	}
	variable := setting.Variable()
	if value := os.Getenv(variable); value != "" {
		texts := []string{value}
		if setting.list {
			texts = strings.FieldsFunc(value, func(r rune) bool { return r == '\n' || r == '\r' })
		}
		return &entry{where: variable, texts: texts}, nil
	}
	if path := os.Getenv(variable + "_FILE"); path != "" && setting.Secret {
		secret, err := readSecret(path)
		if err != nil {
			return nil, fmt.Errorf("%s_FILE: %w", variable, err)
		}
		return &entry{where: variable + "_FILE", texts: []string{secret}}, nil
	}
	if found := file[setting.Name]; found != nil {
		err := found.expand()
		return found, err
	}
	return nil, nil
}

func (c *Config) apply(setting *Setting, found *entry) error {
	for _, text := range found.texts {
		if err := setting.set(text); err != nil {
			return err
		}
	}
	for _, table := range found.sinks {
		spec, err := table.spec()
		if err != nil {
			return err
		}
		c.Sinks = append(c.Sinks, spec)
	}
	return nil
}

// finish checks and derives what no one parser can.
func (c *Config) finish() error {
	if c.Options.RetryFor == 0 {
		c.Options.RetryFor = -1 // the library takes zero for its default
	}
	if c.Schedule == pgwake.Never {
		c.Schedule = nil
	}
	if err := c.Format.Check(); err != nil {
		return err
	}
	if c.Options.StateDir == "" {
		return errors.New("--state is empty: name a folder, or leave it out for ./pgwake-state")
	}
	if c.PasswordFile != "" {
		password, err := readSecret(c.PasswordFile)
		if err != nil {
			return fmt.Errorf("--password-file: %w", err)
		}
		c.Options.Source = withPassword(c.Options.Source, password)
	}
	return nil
}

// HasSource reports whether anything names a source, beyond libpq's defaults.
func (c *Config) HasSource() bool {
	return strings.Join(c.given["source"], "") != "" ||
		slices.ContainsFunc([]string{"PGHOST", "PGPORT", "PGDATABASE", "PGUSER", "PGSERVICE"},
			func(name string) bool { return os.Getenv(name) != "" })
}

// misspeltVariables only warns, and only of near misses: Kubernetes sets
// PGWAKE_PORT and the like for a service named pgwake.
func misspeltVariables(settings []Setting) (warnings []string) {
	known := []string{configVariable}
	for _, setting := range settings {
		known = append(known, setting.Variable())
		if setting.Secret {
			known = append(known, setting.Variable()+"_FILE")
		}
	}
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		if !strings.HasPrefix(name, "PGWAKE_") || name == "PGWAKE_PORT" {
			continue
		}
		if near, distance := Nearest(name, known); distance == 1 || distance == 2 {
			warnings = append(warnings, fmt.Sprintf("%s is not a setting and is ignored; did you mean %s?", name, near))
		}
	}
	return warnings
}

// Nearest returns the candidate that is the fewest edits from name.
func Nearest(name string, candidates []string) (nearest string, distance int) {
	name = name[:min(len(name), 100)]
	for _, candidate := range candidates {
		if edits := levenshtein.ComputeDistance(name, candidate); nearest == "" || edits < distance {
			nearest, distance = candidate, edits
		}
	}
	return nearest, distance
}
