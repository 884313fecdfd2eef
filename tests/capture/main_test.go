// Package capture_test checks, in all three modes, that what is committed
// arrives once, whole and in order.
package capture_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/pgtest"
	"github.com/pgwake/pgwake/tests/rig"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const createT = "create table t (id int primary key, v text);"

// createHuman makes a collation other than C: ICU's, if the server was built with it.
const createHuman = `do $$ begin create collation human from "und-x-icu";
	exception when undefined_object then create collation human from ucs_basic; end $$;`

// session opens a connection that stays open between statements.
func session(r *rig.Rig) (exec func(sql string)) {
	conn := r.Connect()
	return func(sql string) {
		r.T.Helper()
		_, err := conn.Exec(r.T.Context(), sql)
		require.NoError(r.T, err)
	}
}

// eachOrFolded returns the events of a mode that sees every change, or those of a poll.
func eachOrFolded(r *rig.Rig, each, folded []string) []string {
	if r.Mode == event.Xmin {
		return folded
	}
	return each
}

// numbered returns a line for each number from first to last.
func numbered(format string, first, last int) (lines []string) {
	for n := first; n <= last; n++ {
		lines = append(lines, fmt.Sprintf(format, n))
	}
	return lines
}

// requireNoGap requires that nothing was left to a repair, which would hide a fault of the mode.
func requireNoGap(r *rig.Rig) {
	r.T.Helper()
	require.Empty(r.T, r.Status().Gaps)
}
