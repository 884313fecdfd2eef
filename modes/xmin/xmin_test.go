package xmin

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/modes"
)

func TestHorizonStaysBeforeATransactionThatMayCommitLate(t *testing.T) {
	require.EqualValues(t, 15, After(modes.Snapshot{Xmin: 15, Xmax: 20, Running: []uint64{15}}))
}

func TestHorizonExpiresBeforeIDsComeRound(t *testing.T) {
	const horizon Horizon = 5 << 32
	require.True(t, horizon.Usable(modes.Snapshot{Xmax: uint64(horizon) + 1<<30}))
	require.False(t, horizon.Usable(modes.Snapshot{Xmax: uint64(horizon) + 1<<30 + 1}))
	require.False(t, Horizon(0).Usable(modes.Snapshot{Xmax: 1}))
	require.Contains(t, horizon.RecentSQL(), "'3'::xid", "0 to 2 are reserved in every epoch")
}

func TestStandbyIsIdleOnlyWithNothingRunning(t *testing.T) {
	busy, quiet := modes.Snapshot{Xmin: 15, Xmax: 20}, modes.Snapshot{Xmin: 20, Xmax: 20}
	require.True(t, Idle(busy, busy, false))
	require.False(t, Idle(busy, busy, true))
	require.True(t, Idle(quiet, quiet, true))
	require.False(t, Idle(busy, quiet, false))
}
