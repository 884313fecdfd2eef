package sinks_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/tests/sinktest"
)

// BenchmarkWrite times each sink on narrow rows, in the smallest and in large batches.
func BenchmarkWrite(b *testing.B) {
	for kind, start := range map[string]func(*testing.B) string{
		"file":    func(b *testing.B) string { return "file:" + b.TempDir() + "/e.jsonl" },
		"zstd":    func(b *testing.B) string { return "file:" + b.TempDir() + "/e.jsonl.zst" },
		"gzip":    func(b *testing.B) string { return "file:" + b.TempDir() + "/e.jsonl.gz" },
		"webhook": func(b *testing.B) string { return sinktest.NewWebhook(b).URL },
		"kafka":   func(b *testing.B) string { return sinktest.NewKafka(b).URL("t") },
		"nats":    func(b *testing.B) string { return sinktest.NewNATS(b).URL("s") },
	} {
		for _, rows := range []int{1, 20_000} {
			b.Run(fmt.Sprintf("%s/%d", kind, rows), func(b *testing.B) {
				h, table := &sinktest.History{}, sinktest.Table(1, "a")
				for id := range rows {
					h.Add(event.Insert, table, id, fmt.Sprintf("note %x", id*id))
				}
				sink, err := sinktest.Open(start(b), sinktest.Env())
				require.NoError(b, err)
				defer sink.Close()
				b.ReportAllocs()
				for batch := h.All(); b.Loop(); {
					for i := range batch.Records {
						batch.Records[i].Seq += h.End()
					}
					batch.Through += h.End()
					_, err := sink.Write(b.Context(), batch)
					require.NoError(b, err)
				}
				if flusher, ok := sink.(sinks.Flusher); ok {
					b.StartTimer()
					_, err := flusher.Flush(b.Context())
					b.StopTimer()
					require.NoError(b, err)
				}
				b.ReportMetric(float64(b.N*rows)/b.Elapsed().Seconds(), "events/s")
			})
		}
	}
}
