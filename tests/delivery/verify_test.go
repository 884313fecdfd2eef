package delivery_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/reconcile/verify"
	"github.com/pgwake/pgwake/tests/pgtest"
	"github.com/pgwake/pgwake/tests/rig"
)

// keepWriting runs a statement again and again, until the test ends.
func keepWriting(r *rig.Rig, sql string) {
	conn, ended := r.Connect(), make(chan error, 1)
	go func() {
		var err error
		for pace := time.Tick(2 * time.Millisecond); r.T.Context().Err() == nil && err == nil; <-pace {
			_, err = conn.Exec(context.Background(), sql)
		}
		ended <- err
	}()
	r.T.Cleanup(func() { require.NoError(r.T, <-ended) })
}

func TestVerifyEndsUnderALoadThatKeepsTheReplicaBusy(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		replica, proxy := r.Server.Database(t), pgtest.NewProxy(t, r.Server.Addr())
		r.Flags = []string{"--sink", replica.Via(proxy.Addr())}
		r.Seed("create table hot (n int, id int primary key, note text); insert into hot values (0, 1, 'x')")
		proxy.SetLatency(10 * time.Millisecond)
		keepWriting(r, "update hot set n = n + 1")
		r.Run("--interval", "5ms")
		replica.Await("select n > 20 from hot")
		compare := func(status int) *verify.TableReport {
			var report verify.Report
			result := r.Pgwake("verify", "--json")
			require.Equal(t, status, result.Status, result.Stderr)
			require.NoError(t, json.Unmarshal([]byte(result.Stdout), &report), result.Stderr)
			return report.Tables[0]
		}
		require.Zero(t, compare(0).Changing)

		// The only row never stands still, and is always wrong.
		replica.Exec(`create function spoil() returns trigger language plpgsql as 'begin new.note = null; return new; end';
			create trigger spoil before update on hot for each row execute function spoil(); alter table hot enable always trigger spoil`)
		require.EqualValues(t, 1, compare(1).Different)
	})
}
