package logical

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/modes"
	"github.com/pgwake/pgwake/tests/pgtest"
)

// hesitant is a Receiver that answers every other call of one method with modes.ErrBehind.
type hesitant struct {
	transcript
	method  string
	refused bool
	// xids has the transaction of each change taken.
	xids []uint64
}

func (h *hesitant) refuses(method string) bool {
	if method != h.method {
		return false
	}
	h.refused = !h.refused
	return h.refused
}

func (h *hesitant) Change(c *modes.Change) error {
	if h.refuses("Change") {
		return modes.ErrBehind
	}
	h.xids = append(h.xids, c.Origin.TxID)
	return h.transcript.Change(c)
}

func (h *hesitant) Leaf(schema, name string) (*catalog.Leaf, error) {
	if h.refuses("Leaf") {
		return nil, modes.ErrBehind
	}
	return h.transcript.Leaf(schema, name)
}

func (h *hesitant) Progress(bool) error {
	if h.refuses("Progress") {
		return modes.ErrBehind
	}
	return nil
}

func takeCut(t *testing.T, conn *pgx.Conn, exact bool) modes.Cut {
	var snapshot string
	cut := modes.Cut{Exact: exact}
	require.NoError(t, conn.QueryRow(t.Context(), "select pg_current_snapshot()::text, "+EndSQL).Scan(&snapshot, &cut.LSN))
	require.NoError(t, cut.Snapshot.UnmarshalText([]byte(snapshot)))
	return cut
}

func TestAReadResumesWhereTheReceiverWasBehind(t *testing.T) {
	for _, c := range []struct {
		plugin, method string
		server         func(testing.TB, ...string) *pgtest.Server
		refusals       int
	}{
		{"pgoutput", "Change", pgtest.New, 5},
		{"pgoutput", "Progress", pgtest.New, 3},
		{Wal2json, "Leaf", pgtest.NewSystem, 5},
	} {
		t.Run(c.plugin+"/"+c.method, func(t *testing.T) {
			db := c.server(t).Database(t)
			db.Exec("create table t (id int primary key, v text); create publication p for table t")
			conn := db.Connect()
			feedConn, err := pg.Connect(t.Context(), db.AdminURL, "test")
			require.NoError(t, err)
			walsenders := 0
			feed := New(feedConn, Config{Names: catalog.Names{Slot: "s", Publication: "p"}, Plugin: c.plugin, Follow: true,
				Replication: func(ctx context.Context) (*pgconn.PgConn, error) {
					walsenders++
					return pg.ConnectReplication(ctx, db.AdminURL, "test")
				}})
			defer feed.Close()
			at, err := feed.Create(t.Context())
			require.NoError(t, err)
			at.Snapshot = takeCut(t, conn, true).Snapshot

			var xids []uint64
			for _, rows := range []string{"(1, 'a'), (2, 'b'), (3, 'c')", "(4, 'd'), (5, 'e')"} {
				result, _ := conn.Query(t.Context(), "insert into t values "+rows+" returning pg_current_xact_id()::text::int8")
				written, err := pgx.CollectRows(result, pgx.RowTo[uint64])
				require.NoError(t, err)
				xids = append(xids, written...)
			}

			// Inexact reads, until one has stopped in the middle of the second transaction.
			to := &hesitant{method: c.method}
			refusals := 0
			for len(to.transcript) < 4 {
				if walsenders > 0 {
					<-feed.Wake()
				}
				err := feed.Read(t.Context(), takeCut(t, conn, false), &at, to)
				if errors.Is(err, modes.ErrBehind) {
					refusals++
				} else {
					require.NoError(t, err)
				}
			}
			require.Equal(t, c.refusals, refusals)
			require.Len(t, to.transcript, 4)

			to.method = ""
			require.NoError(t, feed.Read(t.Context(), takeCut(t, conn, true), &at, to))
			var want transcript
			for i, v := range "abcde" {
				want = append(want, fmt.Sprintf("insert [] [%d %c]", i+1, v))
			}
			require.Equal(t, want, to.transcript)
			require.Equal(t, xids, to.xids)
			require.Equal(t, 1, walsenders)
		})
	}
}
