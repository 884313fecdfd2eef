//go:build race

package rig

import (
	"debug/buildinfo"
	"fmt"
	"os"
	"runtime/debug"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/tests/program"
)

func TestBinaryHasTheRaceDetector(t *testing.T) {
	info, err := buildinfo.ReadFile(Binary(t))
	require.NoError(t, err)
	require.Contains(t, info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// The test binary plays two further parts: a child with a race, and a test that
// starts it and leaves it to be killed, so that no exit status shows the race.
func TestRaceInAChildFailsTheTest(t *testing.T) {
	play := func(part string) *Process {
		shell := program.Shell{Binary: os.Args[0], Dir: t.TempDir(), Env: []string{"RIG_PART=" + part}}
		return Start(t, shell.Command("-test.run", t.Name(), "-test.timeout", Timeout.String()))
	}
	switch os.Getenv("RIG_PART") {
	case "child":
		var writers sync.WaitGroup
		shared := 0
		writers.Go(func() { shared++ })
		shared++
		writers.Wait()
		fmt.Fprintln(os.Stderr, "raced")
		select {}
	case "test":
		play("child").AwaitLog("raced")
	default:
		require.Contains(t, play("test").Exits(1).Stdout, "the child process has a data race")
	}
}
