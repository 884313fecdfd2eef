package main

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/tests/pgtest"
	"github.com/pgwake/pgwake/tests/rig"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestDemoRunsToItsEnd(t *testing.T) {
	binary := rig.Binary(t)
	ctx, cancel := context.WithTimeout(t.Context(), 2*rig.Timeout)
	defer cancel()
	var out strings.Builder
	require.NoError(t, perform(ctx, binary, &out), out.String())
	t.Log(out.String())
	require.Contains(t, out.String(), `3 logical update {"tid":1} {"bid":1,"filler":null,"tbalance":20,"tid":1}`)
	require.Contains(t, out.String(), "removed replication slot")
}
