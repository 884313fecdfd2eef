package file_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/sinks/file"
	"github.com/pgwake/pgwake/tests/sinktest"
)

func open(t testing.TB, pathAndOptions string) sinks.Sink {
	sink, err := sinktest.Open("file:"+pathAndOptions, sinktest.Env())
	require.NoError(t, err)
	return sink
}

func write(t testing.TB, sink sinks.Sink, batch *event.Batch) uint64 {
	held, err := sink.Write(t.Context(), batch)
	require.NoError(t, err)
	return held
}

func cursor(t *testing.T, path string) uint64 {
	sink := open(t, path)
	defer sink.Close()
	seq, ok, err := sink.(sinks.Resumer).Cursor(t.Context())
	require.NoError(t, err)
	require.Equal(t, seq > 0, ok)
	return seq
}

func content(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func add(t *testing.T, path, text string) {
	require.NoError(t, os.WriteFile(path, append(content(t, path), text...), 0o600))
}

func visible(t *testing.T, folder string) []string {
	paths, err := filepath.Glob(folder + "/[^.]*")
	require.NoError(t, err)
	return paths
}

// readFolder returns the lines of a folder's files in the order of their names.
func readFolder(t *testing.T, folder string) []byte {
	var lines bytes.Buffer
	for _, path := range visible(t, folder) {
		data := content(t, path)
		var reader io.Reader = bytes.NewReader(data)
		var err error
		if len(data) > 0 && strings.HasSuffix(path, ".gz") {
			reader, err = gzip.NewReader(reader)
		} else if strings.HasSuffix(path, ".zst") {
			reader, err = zstd.NewReader(reader, zstd.WithDecoderConcurrency(1))
		}
		require.NoError(t, err)
		_, err = lines.ReadFrom(reader)
		require.NoError(t, err)
	}
	return lines.Bytes()
}

func seqs(t *testing.T, path string) []uint64 {
	return sinktest.Seqs(sinktest.Parse(t, sinktest.ReadLines(t, path)))
}

func TestKeepsWhatOthersWrote(t *testing.T) {
	h, path := sinktest.RandomHistory(1, 10), filepath.Join(t.TempDir(), "e.jsonl")
	require.NoError(t, os.WriteFile(path, []byte("before"), 0o600))
	sinktest.MustDeliver(t, "file:"+path, h.Batch(0, 1))
	add(t, path, "between runs\n")
	other := h.Batch(0, 5)
	other.Stream = "otherone"
	sinktest.MustDeliver(t, "file:"+path, other)
	require.EqualValues(t, 1, cursor(t, path))

	sink := open(t, path)
	write(t, sink, h.Batch(1, 2))
	add(t, path, "during a run\n")
	write(t, sink, h.Batch(2, 3))
	file.Abandon(sink)
	add(t, path, "after a kill\n")
	require.EqualValues(t, 3, cursor(t, path))

	require.Regexp(t, `^before\n.*teststrm-1.*\nbetween runs\n(.*otherone.*\n){5}`+
		`.*teststrm-2.*\nduring a run\n.*teststrm-3.*\nafter a kill\n$`, string(content(t, path)))
}

func TestFileTakenAway(t *testing.T) {
	for name, take := range map[string]func(path string) error{
		"moved":   func(path string) error { return os.Rename(path, path+".1") },
		"emptied": func(path string) error { return os.Truncate(path, 0) },
		"folder":  func(path string) error { return os.RemoveAll(filepath.Dir(path)) },
	} {
		t.Run(name, func(t *testing.T) {
			h, path := sinktest.RandomHistory(1, 30), filepath.Join(t.TempDir(), "new", "folder", "e.jsonl")
			sink := open(t, path)
			write(t, sink, h.Batch(0, 10))
			require.NoError(t, take(path))
			write(t, sink, h.Batch(10, 20))
			require.Equal(t, sinktest.Span(11, 20), seqs(t, path))
			require.NoError(t, sink.Close())
			require.EqualValues(t, 20, cursor(t, path))

			require.NoError(t, take(path))
			sinktest.MustDeliver(t, "file:"+path, h.Batch(20, 30))
			require.Equal(t, sinktest.Span(21, 30), seqs(t, path))
		})
	}
}

func TestRefusals(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "e.jsonl")
	defer open(t, path).Close()
	require.NoError(t, os.Symlink(path, folder+"/link"))
	require.NoError(t, os.WriteFile(folder+"/plain.gz", []byte("text\n"), 0o600))
	for spec, want := range map[string]string{
		path: "give each its own file", folder + "/link": "give each its own file",
		folder: "is a directory", path + "/below": "not a directory",
		folder + "/plain.gz": "has compression none, not gzip", "/dev/null#rotate=1h": "not a regular file",
	} {
		_, err := sinktest.Open("file:"+spec, sinktest.Env())
		require.ErrorContains(t, err, want)
		require.ErrorAs(t, err, new(*sinks.RefusedError))
	}
}

func TestRotationBySizeSplitsBatches(t *testing.T) {
	h, folder := sinktest.RandomHistory(1, 500), t.TempDir()
	sinktest.MustDeliver(t, "file:"+folder+"/e.jsonl?rotate=10KB", h.All())
	requireWhole(t, h, "native", folder)
	paths := visible(t, folder)
	require.Greater(t, len(paths), 5)
	for _, path := range paths[:len(paths)-1] {
		require.Regexp(t, `/e-\d{8}T\d{6}\.\d{3}Z\.jsonl$`, path)
		require.InDelta(t, 10_200, len(content(t, path)), 200)
	}
}

func TestRotationByTimeNeedsNoFurtherEvent(t *testing.T) {
	h, folder := sinktest.RandomHistory(1, 10), t.TempDir()
	sink := open(t, folder+"/e.jsonl.zst#rotate=1GB,50ms")
	defer sink.Close()
	write(t, sink, h.All())
	flusher := sink.(sinks.Flusher)
	for due := time.Now(); !due.IsZero(); due = flusher.Due() {
		time.Sleep(time.Until(due))
		_, err := flusher.Flush(t.Context())
		require.NoError(t, err)
	}
	require.Len(t, visible(t, folder), 2)
	require.Empty(t, content(t, folder+"/e.jsonl.zst"))
	requireWhole(t, h, "native", folder)
}

func TestFIFO(t *testing.T) {
	h, path := sinktest.RandomHistory(1, 2000), filepath.Join(t.TempDir(), "fifo")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	_, err := sinktest.Open("file:"+path, sinktest.Env())
	require.ErrorContains(t, err, "start its reader")

	reader, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	require.NoError(t, err)
	defer reader.Close()
	sink, read := open(t, path), make(chan []byte)
	go func() {
		lines, _ := io.ReadAll(reader)
		read <- lines
	}()
	require.Equal(t, h.End(), write(t, sink, h.All()))
	require.NoError(t, sink.Close())
	require.Equal(t, h.Rows, sinktest.Replay(t, sinktest.Parse(t, sinktest.Lines(<-read))))
	require.NoFileExists(t, file.JournalPath(path))
}
