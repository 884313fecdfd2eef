package memo

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDerivesOnceAndStaysBounded(t *testing.T) {
	var doubles Map[int, int]
	calls := 0
	double := func(n *int) int {
		calls++
		return 2 * *n
	}
	one, two := new(1), new(2)
	for _, key := range []*int{one, one, two, one} {
		require.Equal(t, 2**key, doubles.Get(key, double))
	}
	require.Equal(t, 2, calls)

	for n := range limit {
		doubles.Get(&n, double)
	}
	require.Less(t, len(doubles.values), limit)
	require.Equal(t, 2, doubles.Get(one, double))
}
