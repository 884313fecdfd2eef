package logical

import (
	"testing"

	"github.com/jackc/pglogrepl"
	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/modes"
)

type discard struct{ transcript }

func (*discard) Change(*modes.Change) error { return nil }

// BenchmarkDecode shows why rows are not decoded by pglogrepl. An operation is 2,000 changes.
func BenchmarkDecode(b *testing.B) {
	messages := decoded(b, "insert into t select n, md5(n::text) from generate_series(1, 1000) n", "update t set v = v || v")
	b.Run("pgwake", func(b *testing.B) {
		b.ReportAllocs()
		d := newPgoutput()
		for b.Loop() {
			r := reading{cut: modes.Cut{Snapshot: modes.Snapshot{Xmin: 1 << 30, Xmax: 1 << 30}, LSN: all}, at: &modes.Position{}, to: &discard{}}
			for _, message := range messages {
				if err := r.handle(d, message); err != nil {
					b.Fatal(err)
				}
			}
			require.EqualValues(b, 1000, r.at.Done[1])
		}
	})
	b.Run("pglogrepl", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			for _, message := range messages {
				if _, err := pglogrepl.Parse(message); err != nil {
					b.Fatal(err)
				}
			}
		}
	})
}
