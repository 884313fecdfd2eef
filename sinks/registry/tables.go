package registry

import (
	"slices"

	"github.com/pgwake/pgwake/sinks"
)

// tableOptions are the options that choose a sink's tables.
type tableOptions struct {
	patterns []string
	// selection is empty if there are no patterns.
	selection string
	choice    sinks.TableChoice
}

func readTables(options *sinks.Options) (t tableOptions) {
	include, exclude := readPatterns(options, "tables"), readPatterns(options, "exclude-tables")
	t.patterns = slices.Concat(include, exclude)
	if len(t.patterns) == 0 {
		return t
	}
	t.selection = sinks.Selection(include, exclude)
	var err error
	if t.choice, err = sinks.ParseSelection(t.selection); err != nil {
		options.Invalid("tables or exclude-tables", "a list of tables: "+err.Error())
	}
	return t
}

// readPatterns sorts the texts, so that reordering them is no change of selection.
func readPatterns(options *sinks.Options, name string) []string {
	return slices.Compact(slices.Sorted(slices.Values(options.List(name))))
}

func (t tableOptions) apply(target sinks.Target) sinks.Target {
	if t.selection != "" {
		target.Selection, target.Patterns, target.Wants = t.selection, t.patterns, t.choice.Wants
	}
	return target
}
