package main

import (
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/tests/pgtest"
	"github.com/pgwake/pgwake/tests/rig"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// Three seeds in a row start in the three modes. Waiting out a silent link would take too long.
func TestAFewRounds(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Log("leaving out the disk fault, which needs Linux's prlimit")
	}
	unfit := func(f fault) bool { return f.name == "silence" || f.name == "disk" && runtime.GOOS != "linux" }
	quick := slices.DeleteFunc(slices.Clone(faults), unfit)
	for seed := range uint64(3) {
		t.Run(modes[seed], func(t *testing.T) {
			t.Parallel()
			require.NoError(t, plan{binary: rig.Binary(t), seed: seed, rounds: 1, faults: 4, kinds: quick}.run(t.Output()))
		})
	}
}
