package file_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/sinks/file"
	"github.com/pgwake/pgwake/sinks/format"
	"github.com/pgwake/pgwake/tests/sinktest"
)

func longHistory() *sinktest.History { return sinktest.RandomHistory(1, 12_000) }

// TestMain doubles as the process that the tests kill, or give too little room.
func TestMain(m *testing.M) {
	spec := os.Getenv("FILE_TEST_SINK")
	if spec == "" {
		os.Exit(m.Run())
	}
	if limit, err := strconv.ParseUint(os.Getenv("FILE_TEST_ROOM"), 10, 64); err == nil {
		_ = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: limit, Max: limit})
	}
	if err := finish(spec, longHistory(), func() { fmt.Println("wrote") }); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

// finish delivers whatever the file lacks of h.
func finish(spec string, h *sinktest.History, wrote func()) error {
	ctx := context.Background()
	sink, err := sinktest.Open(spec, sinktest.Env())
	if err != nil {
		return err
	}
	defer sink.Close()
	seq, _, err := sink.(sinks.Resumer).Cursor(ctx)
	for err == nil && seq < h.End() {
		batch := h.Batch(seq, min(seq+1+rand.Uint64N(400), h.End()))
		_, err = sink.Write(ctx, batch)
		if seq = batch.Through; err == nil && (seq == h.End() || rand.IntN(4) == 0) {
			_, err = sink.(sinks.Flusher).Flush(ctx)
		}
		wrote()
	}
	return err
}

func child(t *testing.T, spec string, env ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(append(os.Environ(), env...), "FILE_TEST_SINK="+spec)
	return cmd
}

func requireWhole(t *testing.T, h *sinktest.History, formatName, folder string) {
	t.Helper()
	encoder, err := format.New(format.Options{Format: formatName}, sinktest.Env())
	require.NoError(t, err)
	want, err := encoder.Encode(t.Context(), h.All())
	require.NoError(t, err)
	got := readFolder(t, folder)
	require.True(t, bytes.Equal(want.Lines, got), "want %d lines, got %d", len(want.Ends), bytes.Count(got, []byte("\n")))
}

func TestKilledAtRandom(t *testing.T) {
	for name, formatName := range map[string]string{
		"e.jsonl#": "native", "e.jsonl#rotate=100KB": "wal2json", "e.jsonl.gz#rotate=20KB": "cloudevents", "e.jsonl.zst#": "native",
	} {
		t.Run(strings.ReplaceAll(name, "#", " "), func(t *testing.T) {
			folder := t.TempDir()
			spec := "file:" + folder + "/" + name + "&format=" + formatName
			for range 8 {
				cmd := child(t, spec)
				progress, err := cmd.StdoutPipe()
				require.NoError(t, err)
				require.NoError(t, cmd.Start())
				for lines, n := bufio.NewScanner(progress), rand.IntN(5); n >= 0 && lines.Scan(); n-- {
					require.Equal(t, "wrote", lines.Text())
				}
				time.Sleep(rand.N(time.Millisecond)) // to land anywhere in a write
				_ = cmd.Process.Kill()
				_ = cmd.Wait()
			}
			h := longHistory()
			require.NoError(t, finish(spec, h, func() {}))
			requireWhole(t, h, formatName, folder)
		})
	}
}

func TestKilledInsideAWrite(t *testing.T) {
	h, sample := sinktest.RandomHistory(4, 30), filepath.Join(t.TempDir(), "sample")
	sinktest.MustDeliver(t, "file:"+sample, h.Batch(10, 20))
	lines := content(t, sample)
	for written, resumeAfter := range map[int]uint64{0: 10, 7: 10, bytes.IndexByte(lines, '\n') + 1: 10, len(lines): 20} {
		folder := t.TempDir()
		sink := open(t, folder+"/e.jsonl")
		write(t, sink, h.Batch(0, 10))
		require.NoError(t, file.DieWriting(sink, lines, 20, written))
		require.Equal(t, resumeAfter, cursor(t, folder+"/e.jsonl"))
		require.NoError(t, finish("file:"+folder+"/e.jsonl", h, func() {}))
		requireWhole(t, h, "native", folder)
	}
}

func TestNoRoom(t *testing.T) {
	for _, name := range []string{"e.jsonl", "e.jsonl.gz"} {
		folder := t.TempDir()
		path := filepath.Join(folder, name)
		output, err := child(t, "file:"+path, "FILE_TEST_ROOM=100001").Output()
		require.Error(t, err)
		require.Contains(t, string(output), "file too large")
		// What did fit is whole lines, even before the next start.
		events := sinktest.Parse(t, sinktest.Lines(readFolder(t, folder)))
		require.Equal(t, sinktest.Span(1, uint64(len(events))), sinktest.Seqs(events))

		h := longHistory()
		require.NoError(t, finish("file:"+path, h, func() {}))
		requireWhole(t, h, "native", folder)
		require.NoFileExists(t, file.TornPath(path))
	}
}

// A power cut keeps what was synced. Of the rest it may keep any version of the
// journal, or a torn one, and any of the file's pages.
func TestPowerCut(t *testing.T) {
	h := sinktest.RandomHistory(2, 400)
	for seed := range uint64(40) {
		random, folder := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
		path := filepath.Join(folder, "e.jsonl")
		sink := open(t, path)
		write(t, sink, h.Batch(0, 100))
		held, err := sink.(sinks.Flusher).Flush(t.Context())
		require.NoError(t, err)
		require.EqualValues(t, 100, held)
		synced := len(content(t, path))
		journals := [][]byte{content(t, file.JournalPath(path))}
		for seq := uint64(100); seq < 300; seq += 50 {
			require.Equal(t, held, write(t, sink, h.Batch(seq, seq+50)))
			journals = append(journals, content(t, file.JournalPath(path)))
		}
		file.Abandon(sink)

		journal := journals[random.IntN(len(journals))]
		if changed := firstDifference(journals[0], journal); changed >= 0 && random.IntN(3) == 0 {
			journal[changed+20] ^= 1
		}
		data := content(t, path)
		if random.IntN(2) == 0 {
			data = data[:synced+random.IntN(len(data)-synced)]
		}
		if hole := synced + random.IntN(len(data)-synced+1); random.IntN(2) == 0 {
			clear(data[hole:min(hole+4096, len(data))])
		}
		require.NoError(t, os.WriteFile(path, data, 0o600))
		require.NoError(t, os.WriteFile(file.JournalPath(path), journal, 0o600))
		require.NoError(t, file.Reboot(path))

		require.NoError(t, finish("file:"+path, h, func() {}))
		requireWhole(t, h, "native", folder)
	}
}

func firstDifference(a, b []byte) int {
	for i := range a {
		if a[i] != b[i] {
			return i
		}
	}
	return -1
}

func TestLineCutShortIsSetAside(t *testing.T) {
	h, folder := sinktest.RandomHistory(3, 20), t.TempDir()
	path := filepath.Join(folder, "e.jsonl")
	sinktest.MustDeliver(t, "file:"+path, h.Batch(0, 10))
	add(t, path, `{"v":1,"id"`)
	require.NoError(t, finish("file:"+path, h, func() {}))
	requireWhole(t, h, "native", folder)
	require.Equal(t, `{"v":1,"id"`, strings.TrimSpace(string(content(t, file.TornPath(path)))))
}
