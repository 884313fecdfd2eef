package verify

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/pgwake/pgwake/event"
)

// MaxKeys is the most differing keys that a table's report names. Soon past it,
// the table's comparison stops.
const MaxKeys = 10_000

// shownKeys is how many keys of each kind the text form lists.
const shownKeys = 10

// Report is the outcome of a comparison. It marshals to the form of --json.
type Report struct {
	Equal  bool           `json:"equal"`
	Tables []*TableReport `json:"tables"`
	// Repaired says that the differences were mended, and a second comparison found none.
	Repaired bool `json:"repaired"`
}

// Kind is the way in which a row differs.
type Kind string

// The kinds of difference, as seen at the replica.
const (
	Missing   Kind = "missing"
	Extra     Kind = "extra"
	Different Kind = "different"
)

// TableReport is the outcome for one table.
type TableReport struct {
	Table  *event.Shape `json:"-"`
	Schema string       `json:"schema"`
	Name   string       `json:"table"`
	// SourceRows and ReplicaRows are counted at two moments, so under writes
	// they may differ for equal tables.
	SourceRows  int64 `json:"source_rows"`
	ReplicaRows int64 `json:"replica_rows"`
	Missing     int64 `json:"missing"`
	Extra       int64 `json:"extra"`
	Different   int64 `json:"different"`
	// Changing counts the rows that were written too often to be compared.
	Changing int64 `json:"changing"`
	// NotCompared names the columns that are masked or excluded.
	NotCompared []string `json:"not_compared"`
	// Partial says that the comparison stopped early: the counts are lower bounds.
	Partial bool `json:"partial"`
	// Keys are the differing keys as text, in the order of KeyColumns. Kinds
	// says how each differs.
	KeyColumns []string   `json:"key_columns"`
	Keys       [][]string `json:"keys"`
	Kinds      []Kind     `json:"kinds"`
	// Overflow says that Keys does not cover the differences: there are more
	// than MaxKeys, or the table has no key that can be compared.
	Overflow bool `json:"overflow"`
}

// Differs reports whether any table does.
func (r *Report) Differs() bool { return slices.ContainsFunc(r.Tables, (*TableReport).Differs) }

// Differs reports whether a difference was confirmed.
func (t *TableReport) Differs() bool { return t.differences() > 0 }

// Uncompared reports whether every row changed too often to be compared.
func (t *TableReport) Uncompared() bool {
	return t.Changing > 0 && t.Changing >= t.SourceRows && !t.Differs()
}

func (t *TableReport) differences() int64 { return t.Missing + t.Extra + t.Different }

// list fills Keys and Kinds. Shorter values come first, which is the natural order of numbers.
func (t *TableReport) list(differences []difference) {
	slices.SortFunc(differences, func(a, b difference) int {
		return slices.CompareFunc(a.key, b.key, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	})
	for _, d := range differences {
		t.Keys = append(t.Keys, d.key)
		t.Kinds = append(t.Kinds, d.kind)
	}
}

// WriteText writes the tables that need attention, and a summary.
func (r *Report) WriteText(w io.Writer) error {
	var text strings.Builder
	var rows, differing int64
	for _, t := range r.Tables {
		rows += t.SourceRows
		if t.Differs() {
			differing++
			t.writeDifferences(&text)
		}
		if len(t.NotCompared) > 0 {
			names := make([]string, len(t.NotCompared))
			for i, name := range t.NotCompared {
				names[i] = printable(name)
			}
			fmt.Fprintf(&text, "%s: not compared, as masked or excluded: %s\n", t.label(), strings.Join(names, ", "))
		}
		if t.Changing > 0 {
			fmt.Fprintf(&text, "%s: %s changed too often to be compared\n", t.label(), count(t.Changing, "row"))
		}
	}
	tables := count(int64(len(r.Tables)), "table")
	switch {
	case differing == 0:
		fmt.Fprintf(&text, "The replica matches the source: %s, %s.\n", tables, count(rows, "row"))
	case r.Repaired:
		fmt.Fprintf(&text, "Repaired %s. The replica now matches the source: %s, %s.\n", count(differing, "table"), tables, count(rows, "row"))
	default:
		fmt.Fprintf(&text, "The replica differs from the source in %d of %s.\n", differing, tables)
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func (t *TableReport) writeDifferences(text *strings.Builder) {
	atLeast := ""
	if t.Partial {
		atLeast = "at least "
	}
	fmt.Fprintf(text, "%s: %s%s missing, %s extra, %s different\n", t.label(), atLeast,
		humanize.Comma(t.Missing), humanize.Comma(t.Extra), humanize.Comma(t.Different))
	shown, hidden := map[Kind]int{}, int64(0)
	for i, key := range t.Keys {
		shown[t.Kinds[i]]++
		if shown[t.Kinds[i]] > shownKeys {
			hidden++
			continue
		}
		fmt.Fprintf(text, "  %-9s", t.Kinds[i])
		for j, value := range key {
			fmt.Fprintf(text, " %s=%s", printable(t.KeyColumns[j]), printable(value))
		}
		text.WriteByte('\n')
	}
	if hidden > 0 {
		fmt.Fprintf(text, "  TableReport.Keys lists %s\n", count(hidden, "more key"))
	}
}

func (t *TableReport) label() string { return printable(t.Schema) + "." + printable(t.Name) }

// printable quotes text that would be ambiguous, or would steer a terminal.
func printable(text string) string {
	if quoted := strconv.Quote(text); text == "" || len(quoted) != len(text)+2 || strings.Contains(text, " ") {
		return quoted
	}
	return text
}

func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}
