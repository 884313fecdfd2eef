package schema

import (
	"context"
	"maps"
	"slices"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/sinks/postgres/internal/metadata"
)

// An enum's labels are followed by their OIDs, as a name may pass from one
// label to another between two schema events.

func labelNames(labels []event.Label) (names []string) {
	for _, label := range labels {
		names = append(names, label.Name)
	}
	return names
}

func findLabel(labels []event.Label, label event.Label) int {
	return slices.IndexFunc(labels, func(other event.Label) bool { return other.OID == label.OID })
}

func hasLabel(labels []event.Label, label event.Label) bool { return findLabel(labels, label) >= 0 }

// followLabels plans the renames that bring the replica's labels, actual, to the next
// version of an enum, and notes the early labels' new names. fits says that they
// then match, but for early ones that still wait for their schema event.
func followLabels(stored *metadata.TypeState, actual []string, next []event.Label) (renames []rename, fits bool) {
	followed := map[string]string{}
	for _, label := range slices.Concat(stored.Labels, stored.Early) {
		if at := findLabel(next, label); at >= 0 && slices.Contains(actual, label.Name) {
			followed[label.Name] = next[at].Name
		}
	}
	claimed := slices.Collect(maps.Values(followed))
	interim := interimNames(slices.Concat(actual, labelNames(next)))
	names := slices.Clone(actual)
	for i, name := range actual {
		if to, ok := followed[name]; ok {
			names[i] = to
		} else if slices.Contains(claimed, name) {
			names[i] = interim()
		}
		renames = append(renames, rename{name, names[i]})
	}
	renames = viaInterim(renames, slices.Concat(actual, names))
	var waiting []string
	for i, label := range stored.Early {
		if at := slices.Index(actual, label.Name); at >= 0 && !hasLabel(next, label) {
			stored.Early[i].Name = names[at]
			waiting = append(waiting, names[at])
		}
	}
	announced := slices.DeleteFunc(names, func(name string) bool { return slices.Contains(waiting, name) })
	return renames, slices.Equal(announced, labelNames(next))
}

// extendLabels plans the ALTER TYPE actions that add the labels which the replica
// lacks, and notes them as early. One whose name is still another's gets an interim name.
func extendLabels(stored *metadata.TypeState, actual []string, next []event.Label) (actions []string) {
	held := slices.Concat(stored.Labels, stored.Early)
	interim := interimNames(slices.Concat(actual, labelNames(next)))
	place := ""
	if len(actual) > 0 {
		place = "before " + pg.Literal(actual[0])
	}
	for _, label := range next {
		if at := findLabel(held, label); at >= 0 {
			if slices.Contains(actual, held[at].Name) {
				place = "after " + pg.Literal(held[at].Name)
			}
			continue
		}
		if slices.Contains(labelNames(held), label.Name) {
			label.Name = interim()
		}
		actions = append(actions, "add value if not exists "+pg.Literal(label.Name)+" "+place)
		stored.Early = append(stored.Early, label)
		place = "after " + pg.Literal(label.Name)
	}
	return actions
}

// grows reports whether next has all the labels that were last announced, and some that the replica lacks.
func grows(stored *metadata.Type, next []event.Label) bool {
	lost := func(label event.Label) bool { return !hasLabel(next, label) }
	added := func(label event.Label) bool { return !hasLabel(stored.Labels, label) && !hasLabel(stored.Early, label) }
	return !slices.ContainsFunc(stored.Labels, lost) && slices.ContainsFunc(next, added)
}

// GrownEnums returns the enums to which these records add labels, with their last versions.
func (s *Types) GrownEnums(records []event.Record) map[*metadata.Type]*event.Type {
	grown := map[*metadata.Type]*event.Type{}
	for i := range records {
		if records[i].Op != event.Schema {
			continue
		}
		for _, column := range records[i].Shape.Columns {
			for t := range column.Type.Within() {
				if stored := s.standingFor(records[i].Shape.Source, t); stored != nil && grows(stored, t.Labels) {
					grown[stored] = t
				}
			}
		}
	}
	return grown
}

// AddLabels adds an enum's new labels ahead of their schema event. A label that is
// not added so, such as one announced within a source transaction, costs a new type.
func (s *Types) AddLabels(ctx context.Context, stored *metadata.Type, t *event.Type) {
	s.db.About = t.Schema + "." + t.Name
	actual := s.describe(ctx, stored.OID)
	if actual.Kind != event.Enum || s.belongsToSource(ctx, stored) || s.inventory.Sharers(ctx, stored).OtherSource {
		return
	}
	for _, action := range extendLabels(&stored.TypeState, actual.Parts, t.Labels) {
		s.db.Queue("alter type " + actual.SQL + " " + action)
	}
	s.inventory.SaveType(stored)
}
