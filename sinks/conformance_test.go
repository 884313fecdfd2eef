package sinks_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/sinks/registry"
	"github.com/pgwake/pgwake/tests/pgtest"
	"github.com/pgwake/pgwake/tests/sinktest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// driver treats a sink as a stream does.
type driver struct {
	*testing.T
	destination
	target  sinks.Target
	env     sinks.Env
	history *sinktest.History
	random  *rand.Rand

	sink sinks.Sink
	// sent is the last seq written. helds are the cursors reported, in order.
	sent  uint64
	helds []uint64
}

func (d *driver) held() uint64 { return d.helds[len(d.helds)-1] }

func (d *driver) note(held uint64, err error) error {
	require.LessOrEqual(d, held, d.sent)
	if held > d.held() {
		d.helds = append(d.helds, held)
	}
	return err
}

// reopen ends the sink without a flush, and resumes.
func (d *driver) reopen() {
	if d.sink != nil {
		_ = d.sink.Close()
	}
	var err error
	d.sink, err = d.target.Open(d.Context(), d.env)
	require.NoError(d, err)
	d.sent = d.held()
	resumer, resumes := d.sink.(sinks.Resumer)
	require.Equal(d, d.exactlyOnce, resumes)
	if resumes {
		seq, ok, err := resumer.Cursor(d.Context())
		require.NoError(d, err)
		if require.GreaterOrEqual(d, seq, d.held(), "what was held is gone"); ok {
			d.sent = seq
			d.helds = append(d.helds, seq)
		}
	}
}

// step writes one batch, and flushes now and then.
func (d *driver) step() error {
	batch := d.history.Batch(d.sent, min(d.sent+1+d.random.Uint64N(40), d.history.End()))
	d.sent = batch.Through
	// The batch is only lent, so spoil it afterwards.
	batch.Records = slices.Clone(batch.Records)
	for i := range batch.Records {
		record := &batch.Records[i]
		record.Before, record.After = slices.Clone(record.Before), slices.Clone(record.After)
	}
	err := d.note(d.sink.Write(d.Context(), batch))
	for _, record := range batch.Records {
		clear(record.Before)
		clear(record.After)
	}
	clear(batch.Records)
	if flusher, ok := d.sink.(sinks.Flusher); ok && err == nil && (d.sent == d.history.End() || d.random.IntN(3) == 0) {
		err = d.note(flusher.Flush(d.Context()))
	}
	return err
}

func (d *driver) runTo(seq uint64) {
	for d.sent < seq {
		require.NoError(d, d.step())
	}
}

var scenarios = map[string]func(d *driver){
	"undisturbed": func(*driver) {},

	"abrupt ends": func(d *driver) {
		for seq := uint64(100); seq < d.history.End(); seq += 100 {
			d.runTo(seq)
			// The stream dies before it has stored the latest cursors.
			d.helds = d.helds[:max(1, len(d.helds)-d.random.IntN(3))]
			d.reopen()
		}
	},

	"failures": func(d *driver) {
		for _, seq := range []uint64{150, 400} {
			d.runTo(seq)
			mend := d.disrupt()
			for d.step() == nil {
				require.Less(d, d.sent, d.history.End(), "the failure went unreported")
			}
			mend()
			d.reopen()
		}
	},
}

// TestConformance holds every sink to the same promises: each row's events in
// order, nothing lost, and a repeat only with the same id and contents.
func TestConformance(t *testing.T) {
	for kind, start := range destinations {
		for _, options := range []string{"", "rate=1000000", "debounce=1h", "debounce=1h&rate=1000000"} {
			folds := options != "" && options != "rate=1000000"
			if folds && kind == "postgres" {
				continue // the registry refuses it
			}
			for name, scenario := range scenarios {
				t.Run(kind+"/"+options+"/"+name, func(t *testing.T) {
					seed := rand.Uint64()
					t.Log("seed", seed)
					d := &driver{
						T: t, destination: start(t), env: sinktest.Env(), helds: []uint64{0},
						history: sinktest.RandomHistory(seed, 900), random: rand.New(rand.NewPCG(seed, 1)),
					}
					d.env.Dir = t.TempDir()
					spec, err := sinks.ParseSpec(d.spec + options)
					require.NoError(t, err)
					d.target, err = registry.Target(spec, registry.Defaults{Stdout: d.stdout})
					require.NoError(t, err)

					d.reopen()
					scenario(d)
					d.runTo(d.history.End())
					require.Equal(t, d.history.End(), d.held())
					require.NoError(t, d.sink.Close())
					d.check(folds)
				})
			}
		}
	}
}

func (d *driver) check(folds bool) {
	if d.tables != nil {
		require.Equal(d, d.history.Rows, d.tables())
		return
	}
	rows := sinktest.Rows{}
	var seqs []uint64
	for _, lane := range d.lanes() {
		events := sinktest.Parse(d, lane)
		for id, note := range sinktest.Replay(d, events) {
			require.NotContains(d, rows, id, "a row is in two lanes")
			rows[id] = note
		}
		seqs = append(seqs, sinktest.Seqs(events)...)
	}
	require.Equal(d, d.history.Rows, rows)
	distinct := slices.Compact(slices.Sorted(slices.Values(seqs)))
	if d.exactlyOnce {
		require.Equal(d, distinct, seqs)
	}
	if folds {
		require.Less(d, len(distinct), len(d.history.Records))
	} else {
		require.Equal(d, sinktest.Span(1, d.history.End()), distinct)
	}
}
