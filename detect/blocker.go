package detect

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/pgwake/pgwake/internal/pg"
)

// Blocker is why a mode or a table does not work, and how to fix that.
type Blocker struct {
	Why string `json:"why"`
	// Fix is complete on its own, in words or SQL. It is empty if nothing helps.
	Fix string `json:"fix,omitempty"`
	// SQL holds the statements of the fix, as far as SQL can do it.
	SQL []string `json:"sql,omitempty"`

	// step is what is left to do by hand after the statements.
	step string
}

// Error returns the cause and the fix on one line.
func (b *Blocker) Error() string {
	if b.Fix == "" {
		return printable(b.Why)
	}
	return printable(b.Why + "; fix: " + b.Fix)
}

// fixedBy returns a Blocker whose fix is these statements.
func fixedBy(why string, statements ...string) *Blocker {
	const shown = 3
	fix := strings.Join(statements[:min(shown, len(statements))], " ")
	return &Blocker{Why: why, Fix: fix + andMore(len(statements)-shown), SQL: statements}
}

func andMore(statements int) string {
	if statements <= 0 {
		return ""
	}
	return fmt.Sprintf(" and %d more, which `Report.SQL` prints", statements)
}

// merge returns the first Blocker, or nil, with the statements of all.
func merge(blockers []*Blocker) *Blocker {
	if len(blockers) == 0 {
		return nil
	}
	merged := *blockers[0]
	merged.SQL = nil
	seen := statementSet{}
	for _, b := range blockers {
		merged.SQL = append(merged.SQL, seen.add(b.SQL)...)
	}
	merged.Fix += andMore(len(merged.SQL) - len(blockers[0].SQL))
	return &merged
}

type statementSet map[string]bool

// add returns those of the statements that were not in the set.
func (s statementSet) add(statements []string) (added []string) {
	for _, statement := range statements {
		if !s[statement] {
			s[statement] = true
			added = append(added, statement)
		}
	}
	return added
}

func grant(right, object, role string) string {
	return fmt.Sprintf("GRANT %s ON %s TO %s;", right, object, pg.Ident(role))
}

// printable escapes control characters, by which a name could end an SQL
// comment or steer a terminal.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) {
			fmt.Fprintf(&out, `\x%02x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
