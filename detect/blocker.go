package detect

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/pgwake/pgwake/internal/pg"
)

// Blocker is why a mode or a table does not work, and how to mend that.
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

// mend returns a Blocker that the statements mend.
func mend(why string, statements ...string) *Blocker {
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

// then adds a step in words after the statements.
func (b *Blocker) then(step string) *Blocker {
	b.Fix += " then " + step
	b.step = step
	return b
}

// merge returns the first Blocker, or nil, with the statements of all.
func merge(blockers []*Blocker) *Blocker {
	if len(blockers) == 0 {
		return nil
	}
	merged := *blockers[0]
	merged.SQL = statementsOf(blockers)
	merged.Fix += andMore(len(merged.SQL) - len(blockers[0].SQL))
	return &merged
}

// statementsOf returns the blockers' statements in order, each once.
func statementsOf(blockers []*Blocker) []string {
	var statements []string
	seen := map[string]bool{}
	for _, b := range blockers {
		for _, statement := range b.SQL {
			if !seen[statement] {
				seen[statement] = true
				statements = append(statements, statement)
			}
		}
	}
	return statements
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
