package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/pgwake/pgwake/parse"
	"github.com/pgwake/pgwake/status"
)

var groupTitles = map[Group]string{
	General:  "Source, state and logs",
	Choosing: "Tables, columns and rows",
	Method:   "Mode",
	Delivery: "Sinks",
	Capture:  "Capture and limits",
	Service:  "For `pgwake run`",
}

// Template returns a commented pgwake.toml that begins with notes. The settings
// that the user gave are in force, without their passwords; the others are
// shown as comments. stripped says whether a password was left out.
func (c *Config) Template(notes []string) (text string, stripped bool, err error) {
	var out strings.Builder
	for _, note := range slices.Concat(notes, []string{"",
		"Each key is also a flag, which wins, and a PGWAKE_* variable.",
		"${NAME} in a value stands for that environment variable.",
	}) {
		// A name from the source must not end its comment.
		out.WriteString(strings.TrimSpace("# "+status.Printable(note)) + "\n")
	}
	var group Group
	for _, setting := range c.Settings() {
		if !setting.InFile() {
			continue
		}
		if setting.Group != group {
			group = setting.Group
			fmt.Fprintf(&out, "\n## %s\n", groupTitles[group])
		}
		texts := slices.Clone(c.given[setting.Name])
		for i, given := range texts {
			if setting.Name == "source" || setting.Name == "sink" {
				texts[i] = strings.TrimSpace(WithoutPasswords(given))
				stripped = stripped || texts[i] != strings.TrimSpace(given)
			}
			texts[i] = reference.ReplaceAllString(texts[i], "$$$0") // $${NAME} is read back as it is
		}
		prefix := ""
		if len(texts) == 0 {
			prefix = "# "
			texts = []string{cmp.Or(setting.Default, setting.Example)}
		}
		line, err := setting.line(texts)
		if err != nil {
			return "", false, err
		}
		fmt.Fprintf(&out, "\n# %s\n%s%s", setting.Help, prefix, line)
	}
	out.WriteString(`
## A sink with options is clearer as a table. Use either these or the sink list
## above, and keep them last: every key below [[sink]] belongs to that sink.

# [[sink]]
# name = "replica"
# url = "${REPLICA_URL}"
`)
	return out.String(), stripped, nil
}

// line returns the setting as a line of TOML.
func (s *Setting) line(texts []string) ([]byte, error) {
	last := texts[len(texts)-1]
	switch {
	case s.list:
		return toml.Marshal(map[string][]string{s.Name: texts})
	case s.Arg == "":
		on, _ := parse.Bool(last) // a given text has been checked, and an empty one means off
		return toml.Marshal(map[string]bool{s.Name: on})
	}
	return toml.Marshal(map[string]string{s.Name: last})
}
