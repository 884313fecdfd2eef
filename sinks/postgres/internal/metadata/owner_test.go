package metadata

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/event"
)

func TestAClaimantFindsItsCopy(t *testing.T) {
	here, elsewhere := catalog.Origin{Identity: "here"}, catalog.Origin{Identity: "elsewhere"}
	held := func(key, stream, sink string, origin catalog.Origin, schema string) Copy {
		table := &Table{ID: new(uint32(1)), TableState: TableState{Shape: &event.Shape{Schema: "public", Source: origin.Identity}, Schema: schema}}
		return Copy{Inventory: Inventory{Key: key, Tables: []*Table{table}}, Stream: stream, Owner: &Owner{Name: "default", Sink: sink, Origin: origin}}
	}
	format1 := held("default", "old", "", here, "public")
	format1.Owner = nil
	for name, c := range map[string]struct {
		copies       []Copy
		takeOver     string
		key, refusal string
	}{
		"none":             {key: "default"},
		"by stream":        {copies: []Copy{held("k", "now", "a", elsewhere, "public")}, key: "k"},
		"by source":        {copies: []Copy{held("k", "old", "a", here, "public")}, key: "k"},
		"format 1":         {copies: []Copy{format1}, key: "default"},
		"by sink":          {copies: []Copy{held("k", "now", "gone", here, "public"), held("l", "old", "a", here, "other")}, key: "l"},
		"beside another":   {copies: []Copy{held("default", "old", "a", elsewhere, "other")}, key: "default/2"},
		"over another":     {copies: []Copy{held("k", "old", "a", elsewhere, "public")}, refusal: "#take-over=old once"},
		"taking over":      {copies: []Copy{held("k", "old", "a", elsewhere, "public")}, takeOver: "old", key: "k"},
		"over its sibling": {copies: []Copy{held("k", "now", "b", here, "public")}, refusal: "sink b writes to the same schemas"},
	} {
		t.Run(name, func(t *testing.T) {
			claimant := Claimant{
				Stream: "now", Name: "default", Sink: "a", Sinks: []string{"a", "b"}, TakeOver: c.takeOver,
				Origin: func() catalog.Origin { return here }, SchemaFor: func(schema string) string { return schema },
			}
			chosen, err := claimant.choose(c.copies)
			if c.refusal != "" {
				require.ErrorContains(t, err, c.refusal)
				return
			}
			require.NoError(t, err)
			require.Equal(t, c.key, chosen.Key)
		})
	}
}
