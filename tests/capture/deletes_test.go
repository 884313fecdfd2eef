package capture_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/pgtest"
	"github.com/pgwake/pgwake/tests/rig"
)

func TestFewDeletesCostFewBytes(t *testing.T) {
	const rows = 6000
	// Each key is made from n, and shown as Brief shows it.
	for name, c := range map[string]struct{ columns, key, values, shown string }{
		"dense":     {"k int", "k", "n", "k"},
		"negative":  {"k smallint", "k", "n - 4000", "k"},
		"sparse":    {"k bigint", "k", "n::int8 * n * n", "k"},
		"extreme":   {"k bigint", "k", "case n when 1 then -9223372036854775808 when 6000 then 9223372036854775807 else n end", "k"},
		"uuid":      {"k uuid", "k", "md5(n::text)::uuid", "k"},
		"text":      {"k text collate human", "k", "'é,' || n", "k"},
		"padded":    {"k char(8)", "k", "n", "k"},
		"composite": {"a bool, b uuid, c timestamp", "a, b, c", "n % 2 = 0, md5(n::text)::uuid, '2027-01-02'", "concat_ws(',', a::text, b, to_json(c) #>> '{}')"},
	} {
		t.Run(name, func(t *testing.T) {
			rig.In(t, xminMode, func(t *testing.T, r *rig.Rig) {
				r.Exec(createHuman + fmt.Sprintf("create table t (n int, %s, primary key (%s)); insert into t select n, %s from generate_series(1, %d) n", c.columns, c.key, c.values, rows))
				proxy := pgtest.NewProxy(t, r.Server.Addr())
				r.Flags = []string{"--source", r.Via(proxy.Addr())}
				r.Sync()
				measure := func() (rig.Events, int64) {
					_, before := proxy.Bytes()
					events := r.Sync()
					_, after := proxy.Bytes()
					return events, after - before
				}
				r.Exec("update t set n = n where n = 9")
				_, quiet := measure()

				// The insert keeps the count from showing all the deletes.
				want := r.Strings(fmt.Sprintf("delete from t where n in (1, 2, 4000, %d) returning 'delete t ' || %s", rows, c.shown))
				want = append(want, r.Strings(fmt.Sprintf("insert into t select n, %s from cast(%d as int) n returning 'insert t ' || %s", c.values, rows+1, c.shown))...)
				events, spent := measure()
				require.ElementsMatch(t, want, events.Brief())
				// A row of the protocol has 11 bytes beside its value.
				require.Less(t, spent-quiet, int64(rows*11/4), "a quarter of the keys or more were fetched")

				r.Exec("delete from t where n % 3 = 0")
				require.Len(t, r.Sync().Of(event.Delete), rows/3-1)
				r.RequireInSync("t")
			})
		})
	}
}
