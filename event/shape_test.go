package event_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
)

func TestSameKey(t *testing.T) {
	a, b := event.Column{ID: 1}, event.Column{ID: 2}
	shape := &event.Shape{Columns: []event.Column{a, b}, Key: []int{0, 1}}
	reordered := &event.Shape{Columns: []event.Column{b, a}, Key: []int{0, 1}}
	require.Equal(t, []int{2, 1}, reordered.KeyIDs())
	require.True(t, shape.SameKey(reordered))
	for name, other := range map[string]*event.Shape{
		"no key":           {Columns: []event.Column{a, b}},
		"narrower":         {Columns: []event.Column{a, b}, Key: []int{0}},
		"another column":   {Columns: []event.Column{a, {ID: 3}}, Key: []int{0, 1}},
		"rewritten column": {Columns: []event.Column{a, {ID: 2, Epoch: 1}}, Key: []int{0, 1}},
	} {
		require.False(t, shape.SameKey(other), name)
		require.False(t, other.SameKey(shape), name)
	}
}

func TestSameTypeIgnoresOIDs(t *testing.T) {
	column := func(oid uint32, label string) *event.Column {
		enum := &event.Type{OID: oid, Name: "mood", Kind: event.Enum, Labels: []event.Label{{OID: oid, Name: label}}}
		record := &event.Type{OID: oid + 1, Name: "entry", Kind: event.Composite, Fields: []event.Field{{Name: "m", Type: enum}}}
		return &event.Column{SQL: "entry[]", Type: &event.Type{Kind: event.Array, Elem: record}}
	}
	require.True(t, column(1, "ok").SameType(column(7, "ok")))
	require.False(t, column(1, "ok").SameType(column(1, "fine")))
}
