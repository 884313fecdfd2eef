package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
)

// An enum's labels are followed by their OIDs, as a name may pass from one
// label to another between two schema events.

func labelNames(labels []event.Label) []string {
	var names []string
	for _, label := range labels {
		names = append(names, label.Name)
	}
	return names
}

func labelWithOID(labels []event.Label, oid uint32) int {
	return slices.IndexFunc(labels, func(label event.Label) bool { return label.OID == oid })
}

// relabel returns the name that each of the replica's labels should have in the
// next version of an enum. held gives the OIDs of those that are known.
func relabel(actual []string, held, next []event.Label) []string {
	names := make([]string, len(actual))
	followed := make([]bool, len(actual))
	var claimed []string
	for _, label := range held {
		at, now := slices.Index(actual, label.Name), labelWithOID(next, label.OID)
		if at >= 0 && now >= 0 {
			names[at] = next[now].Name
			followed[at] = true
			claimed = append(claimed, names[at])
		}
	}
	interim := interimNames(slices.Concat(actual, labelNames(next)))
	for at, name := range actual {
		switch {
		case followed[at]:
		case slices.Contains(claimed, name):
			names[at] = interim()
		default:
			names[at] = name
		}
	}
	return names
}

// followLabels renames a tracked enum's labels in place. It reports whether the
// enum then fits, which it does with labels that wait for their schema event.
func (s *sink) followLabels(row *typeRow, actual actualType, t *event.Type) (fits bool) {
	names := relabel(actual.Parts, slices.Concat(row.State.Labels, row.State.Ahead), t.Labels)
	s.renameLabels(actual, names)
	var waiting []string
	for i, label := range row.State.Ahead {
		if at := slices.Index(actual.Parts, label.Name); at >= 0 && labelWithOID(t.Labels, label.OID) < 0 {
			row.State.Ahead[i].Name = names[at]
			waiting = append(waiting, names[at])
		}
	}
	announced := slices.DeleteFunc(names, func(name string) bool { return slices.Contains(waiting, name) })
	return slices.Equal(announced, labelNames(t.Labels))
}

// renameLabels goes by way of interim names, as labels may trade theirs.
func (s *sink) renameLabels(actual actualType, names []string) {
	rename := func(from, to string) string {
		return fmt.Sprintf("alter type %s rename value %s to %s", actual.SQL, pg.Literal(from), pg.Literal(to))
	}
	interim := interimNames(slices.Concat(actual.Parts, names))
	var back []string
	for at, name := range actual.Parts {
		if name != names[at] {
			between := interim()
			s.queue(rename(name, between))
			back = append(back, rename(between, names[at]))
		}
	}
	for _, statement := range back {
		s.queue(statement)
	}
}

// grows reports whether t has all the labels that were last announced, and some that the replica lacks.
func (row *typeRow) grows(t *event.Type) bool {
	lost := func(label event.Label) bool { return labelWithOID(t.Labels, label.OID) < 0 }
	held := slices.Concat(row.State.Labels, row.State.Ahead)
	added := func(label event.Label) bool { return labelWithOID(held, label.OID) < 0 }
	return !slices.ContainsFunc(row.State.Labels, lost) && slices.ContainsFunc(t.Labels, added)
}

// addLabels adds a batch's new enum labels ahead of it, in a transaction of
// their own, as the one that adds a label may not use it. An extra label harms
// no row, so a crash in between costs nothing. What this misses, such as a
// label announced in the middle of a source transaction, define makes good by
// replacing the type.
func (s *sink) addLabels(ctx context.Context, batch *event.Batch) error {
	if s.book.Stream != s.env.Stream {
		return nil
	}
	grown := map[*typeRow]*event.Type{}
	for i := range batch.Records {
		record := &batch.Records[i]
		if record.Op != event.Schema {
			continue
		}
		for _, column := range record.Shape.Columns {
			for t := range column.Type.Within() {
				row := s.findType(func(row *typeRow) bool { return row.standsFor(record.Shape.Source, t) })
				if row != nil && row.grows(t) {
					grown[row] = t // The last version has the labels of all before it.
				}
			}
		}
	}
	if len(grown) == 0 {
		return nil
	}
	if err := s.begin(ctx, s.held); err != nil {
		return err
	}
	for row, t := range grown {
		if err := s.extend(ctx, row, t); err != nil {
			return err
		}
	}
	return s.commit(ctx, s.held)
}

// extend adds the labels that the replica lacks, under an interim name if
// another label has yet to give up the real one.
func (s *sink) extend(ctx context.Context, row *typeRow, t *event.Type) error {
	s.about = t.Schema + "." + t.Name
	if theirs, err := s.belongsToSource(ctx, row); err != nil || theirs {
		return err
	}
	others, err := s.sharers(ctx, row)
	if err != nil || others.Source {
		return err
	}
	actual, err := s.actualType(ctx, row.OID)
	if err != nil || actual.Kind != event.Enum {
		return err
	}
	held := slices.Concat(row.State.Labels, row.State.Ahead)
	interim := interimNames(slices.Concat(actual.Parts, labelNames(t.Labels)))
	place := ""
	if len(actual.Parts) > 0 {
		place = "before " + pg.Literal(actual.Parts[0])
	}
	for _, label := range t.Labels {
		if at := labelWithOID(held, label.OID); at >= 0 {
			if slices.Contains(actual.Parts, held[at].Name) {
				place = "after " + pg.Literal(held[at].Name)
			}
			continue
		}
		if slices.Contains(labelNames(held), label.Name) {
			label.Name = interim()
		}
		s.queue(fmt.Sprintf("alter type %s add value if not exists %s %s", actual.SQL, pg.Literal(label.Name), place))
		row.State.Ahead = append(row.State.Ahead, label)
		place = "after " + pg.Literal(label.Name)
	}
	return s.saveType(row)
}
