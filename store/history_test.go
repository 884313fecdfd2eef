package store

import (
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
)

func TestSkippedSeqsAreNotCounted(t *testing.T) {
	s := open(t, vfs.NewMem(), "/state")
	w := s.Writer()
	for _, reserved := range []uint64{0, 10, 20} {
		s.Reserve(reserved)
		commitRows(t, w, 2, 1, false)
	}
	check := func(kept ...uint64) {
		t.Helper()
		for after := range uint64(25) {
			var want uint64
			for through := after + 1; through < 25; through++ {
				for _, seq := range kept {
					if seq == through {
						want++
					}
				}
				count, err := s.Count(after, through)
				require.NoError(t, err)
				require.Equal(t, want, count, "after %d, through %d", after, through)
			}
		}
	}
	check(1, 2, 11, 12, 21, 22)
	for seq, want := range map[uint64]bool{2: false, 3: true, 10: true, 11: false, 22: false, 23: true} {
		lacks, err := s.Lacks(seq)
		require.NoError(t, err)
		require.Equal(t, want, lacks, seq)
	}
	require.NoError(t, s.Trim(12, time.Now().Add(time.Hour), math.MaxInt64))
	check(21, 22)
}

func TestSeqNeverRunsAheadOfTheClock(t *testing.T) {
	s := open(t, vfs.NewMem(), "/state")
	s.Reserve(clockSeq() + 100_000)
	commitRows(t, s.Writer(), 1, 1, false)
	head, _ := s.Head()
	require.LessOrEqual(t, head.Seq, clockSeq())
	require.Less(t, head.Seq, uint64(1)<<53)
}

func TestCommitsLostFromPebblesLogAreSeen(t *testing.T) {
	dir := t.TempDir()
	s := open(t, vfs.Default, dir)
	w := s.Writer()
	for range 4 {
		commitRows(t, w, 10, 10, false)
	}
	require.NoError(t, w.Close())
	require.NoError(t, s.Close())
	logs, err := filepath.Glob(filepath.Join(dir, "db", "*.log"))
	require.NoError(t, err)
	text, err := os.ReadFile(logs[0])
	require.NoError(t, err)
	text[len(text)/2]++
	require.NoError(t, os.WriteFile(logs[0], text, 0o600))

	for range 2 {
		_, err = Open(vfs.Default, dir, zap.NewNop())
		require.ErrorContains(t, err, "is damaged (its log had reached seq 40")
	}
}
