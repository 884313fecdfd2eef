package store

import (
	"math"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
)

func seqsFor(s *Store, audience Audience, after uint64) (seqs []uint64, err error) {
	for reader := s.Reader(after); ; {
		batch, err := reader.Next(audience, func(*event.Record, Audience) bool { return true })
		if batch == nil || err != nil {
			return seqs, err
		}
		for _, r := range batch.Records {
			seqs = append(seqs, r.Seq)
		}
	}
}

func TestPrivateChunksAreNotCountedAndAreFreedOutOfTurn(t *testing.T) {
	disk := vfs.NewMem()
	s := open(t, disk, "/state")
	w := s.Writer()
	commitRows(t, w, 1, 1, false)
	before, _ := s.Head()
	w.Audience = 7
	commitRows(t, w, 1, 2*inlineLimit, false)
	commitRows(t, w, 1, 1, true)
	require.NoError(t, w.Commit(false))
	after, _ := s.Head()
	require.Equal(t, before.Bytes(), after.Bytes())
	w.Audience = Everyone
	commitRows(t, w, 1, 1, false)
	require.NoError(t, w.Close())
	listed := s.Private()
	require.NoError(t, s.Close())

	s = open(t, disk, "/state")
	require.Len(t, listed, 2)
	require.Equal(t, listed, s.Private())
	expect := func(audience Audience, after uint64, want ...uint64) {
		t.Helper()
		seqs, err := seqsFor(s, audience, after)
		require.NoError(t, err)
		require.Equal(t, want, seqs)
	}
	expect(7, 0, 1, 2, 3, 4)
	expect(9, 0, 1, 4)

	require.NoError(t, s.Free(listed[:1]))
	files, err := disk.List("/state/log")
	require.NoError(t, err)
	require.Empty(t, files)
	_, err = seqsFor(s, 7, 0)
	require.Equal(t, ErrTrimmed, err)
	expect(7, 2, 3, 4)
	expect(9, 0, 1, 4)

	require.NoError(t, s.Trim(math.MaxUint64, time.Now().Add(time.Hour), 0))
	require.Empty(t, s.Private())
	head, _ := s.Head()
	require.Zero(t, head.Bytes())
}

func TestPrivateChunksOfEarlierFormatsLieInTheLog(t *testing.T) {
	s := open(t, vfs.NewMem(), "/state")
	commitRows(t, s.Writer(), 1, 1, false)
	value, err := s.get(chunkKey(1, false))
	require.NoError(t, err)
	h, inline, err := decode[header](value)
	require.NoError(t, err)
	h.Audience = 7
	require.NoError(t, s.db.Set(chunkKey(1, false), encode(h, inline), pebble.Sync))

	for audience, want := range map[Audience][]uint64{7: {1}, 9: nil} {
		seqs, err := seqsFor(s, audience, 0)
		require.NoError(t, err)
		require.Equal(t, want, seqs)
	}
}

func TestLastTableSurvivesARestart(t *testing.T) {
	disk := vfs.NewMem()
	s := open(t, disk, "/state")
	w := s.Writer()
	for i, table := range []uint32{5, 2} {
		require.NoError(t, w.AddShape(&event.Shape{ID: uint32(i + 1), Table: table}))
	}
	require.NoError(t, w.Commit(false))
	require.NoError(t, w.Close())
	for range 2 {
		last, err := s.LastTable()
		require.NoError(t, err)
		require.EqualValues(t, 5, last)
		require.NoError(t, s.Close())
		s = open(t, disk, "/state")
	}
}

func TestTheHighestScratchIndexCanBeCleared(t *testing.T) {
	w := open(t, vfs.NewMem(), "/state").Writer()
	ix, err := w.Index(Entries, math.MaxUint32)
	require.NoError(t, err)
	count := func() (entries int) {
		require.NoError(t, w.Commit(false))
		spillNow(t, w)
		require.NoError(t, ix.Scan(func(_, _ []byte) error { entries++; return nil }, Span{}))
		return entries
	}
	ix.Put(key(1), []byte("entry"))
	require.Equal(t, 1, count())
	require.NoError(t, ix.Clear())
	require.Zero(t, count())
}
