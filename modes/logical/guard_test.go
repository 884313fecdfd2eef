package logical

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyABacklogThatStaysAndGrowsBreachesTheCeiling(t *testing.T) {
	const never = -1
	for name, c := range map[string]struct {
		retained []int64
		breach   int
	}{
		"under the limit":    {[]int64{10, 50, 90, 100, 100, 100}, never},
		"growing":            {[]int64{110, 120, 130, 140, 150}, 3},
		"being worked off":   {[]int64{900, 800, 810, 700, 710, 600}, never},
		"standing still":     {[]int64{900, 900, 900, 901, 902, 903}, never},
		"a burst, then more": {[]int64{110, 120, 130, 50, 110, 120, 130, 140}, 7},
	} {
		ceiling := walCeiling{limit: 100}
		require.Equal(t, c.breach, slices.IndexFunc(c.retained, ceiling.breached), name)
	}
}
