package pgwake_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/tests/pgtest"
	"github.com/pgwake/pgwake/tests/rig"
)

// mirror is a sink that keeps the first two values of a table's rows, and fails the
// test at an event that does not follow from those before.
type mirror struct {
	t *testing.T
	// stall, until it is closed, holds up every batch after the first with a row.
	stall chan struct{}

	mu     sync.Mutex
	seq    uint64
	rows   map[string]string
	counts map[event.Op]int
}

func newMirror(t *testing.T) *mirror {
	return &mirror{t: t, rows: map[string]string{}, counts: map[event.Op]int{}}
}

func (m *mirror) Write(ctx context.Context, batch *event.Batch) (uint64, error) {
	if m.stall != nil && m.count(event.Snapshot) > 0 {
		select {
		case <-m.stall:
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range batch.Records {
		if r.Seq > m.seq {
			m.seq = r.Seq
			m.apply(&r)
		}
	}
	return batch.Through, nil
}

func (m *mirror) apply(r *event.Record) {
	m.counts[r.Op]++
	switch r.Op {
	case event.Schema:
	case event.Truncate:
		clear(m.rows)
	case event.Delete:
		assert.NotEmpty(m.t, m.rows[string(r.Before.At(0))])
		delete(m.rows, string(r.Before.At(0)))
	default:
		id := string(r.After.At(0))
		_, known := m.rows[id]
		assert.Equal(m.t, r.Op == event.Update, known, "%s of %s", r.Op, id)
		m.rows[id] = id + " " + string(r.After.At(1))
	}
}

func (m *mirror) Close() error { return nil }

func (m *mirror) count(op event.Op) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.counts[op]
}

func (m *mirror) requireEqual(db *pgtest.DB, where string) {
	m.t.Helper()
	want := db.Strings(`select id || ' ' || version from big where ` + where + ` order by (id || ' ' || version) collate "C"`)
	require.True(m.t, slices.Equal(want, slices.Sorted(maps.Values(m.rows))), "%d rows at the source, %d at the sink", len(want), len(m.rows))
}

// The table is several chunks long, and several times the log's limit.
const bigTable = `create type side as enum ('odd', 'even');
	create table big (id int primary key, version int, pad text, side side);
	alter table big alter pad set storage plain;
	insert into big select i, 0, repeat('x', 7000), (enum_range(null::side))[2 - i % 2] from generate_series(1, 14000) i`

// stalledSeed runs a stream until a second sink has stopped in the middle of its seed.
func stalledSeed(t *testing.T, mode event.Mode, selection *pgwake.Selection) (db *pgtest.DB, options pgwake.Options, first, second *mirror, stop func()) {
	db = pgtest.New(t).Database(t)
	db.Exec(bigTable)
	first, second = newMirror(t), newMirror(t)
	options = pgwake.Options{Source: db.URL, StateDir: t.TempDir(), Mode: mode, Interval: 50 * time.Millisecond, MaxLog: 16 << 20, Selection: selection,
		Sinks: []sinks.Target{pgwake.SinkOf("first", first)}}
	syncOnce(t, options)

	second.stall = make(chan struct{})
	options.Sinks = append(options.Sinks, pgwake.SinkOf("second", second))
	stream := mustOpen(t, options)
	var running sync.WaitGroup
	running.Go(func() { assert.ErrorIs(t, stream.Run(t.Context()), pgwake.ErrClosed) })
	stop = sync.OnceFunc(func() {
		assert.NoError(t, stream.Close())
		running.Wait()
	})
	t.Cleanup(stop)
	rig.Until(t, "the seed to begin", func() bool { return second.count(event.Snapshot) > 0 })
	return db, options, first, second, stop
}

func syncOnce(t *testing.T, options pgwake.Options) {
	stream := mustOpen(t, options)
	_, err := stream.Sync(t.Context())
	require.NoError(t, errors.Join(err, stream.Close()))
}

// writeEverywhere changes rows that the seed has passed, and rows that it has not.
const writeEverywhere = `update big set version = version + 1 where id in (1, 7000, 13999);
	delete from big where id in (2, 14000); insert into big (id, version) values (0, 0)`

func TestSeedPausesNoOtherSinkAndResumes(t *testing.T) {
	for _, mode := range []event.Mode{event.Logical, event.Trigger, event.Xmin} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			db, options, first, second, stop := stalledSeed(t, mode, nil)
			db.Exec("begin; set local lock_timeout = '20s'; lock table big; commit") // no transaction waits for the sink
			db.Exec(writeEverywhere)
			rig.Until(t, "the first sink to get the changes", func() bool { return first.count(event.Insert) == 1 })
			stop()

			db.Exec("update big set version = version + 1 where id in (0, 1, 3)")
			close(second.stall)
			syncOnce(t, options)
			first.requireEqual(db, "true")
			second.requireEqual(db, "true")
			require.Equal(t, 14000, first.count(event.Snapshot), "the first sink was pushed out of the log")
			require.LessOrEqual(t, second.count(event.Snapshot), 14001, "the seed began again")
		})
	}
}

func TestSeedEndsRightThroughDDL(t *testing.T) {
	for _, ddl := range []string{
		"vacuum full big",
		"alter table big drop column pad",
		"alter table big alter version type bigint using version + 10",
		"alter table big drop constraint big_pkey, add primary key (id, version)",
		"truncate big; insert into big values (1, 5), (2, 5)",
	} {
		t.Run(ddl, func(t *testing.T) {
			t.Parallel()
			db, options, first, second, stop := stalledSeed(t, event.Logical, nil)
			db.Exec(writeEverywhere)
			rig.Until(t, "the first sink to get the changes", func() bool { return first.count(event.Insert) == 1 })
			db.Exec(ddl)
			close(second.stall)
			stop()
			syncOnce(t, options)
			first.requireEqual(db, "true")
			second.requireEqual(db, "true")
		})
	}
}

func TestSeedFollowsAFilterWhoseInputChanges(t *testing.T) {
	t.Parallel()
	const odd = "side::text = 'odd'"
	db, options, first, second, stop := stalledSeed(t, event.Logical, &pgwake.Selection{ExcludeColumns: []string{"big.side"}, Filters: []string{"big:" + odd}})
	// No row is written, and as many pass the filter as before.
	db.Exec("alter type side rename value 'odd' to 'x'; alter type side rename value 'even' to 'odd'; alter type side rename value 'x' to 'even'")
	stop()
	close(second.stall)
	syncOnce(t, options)
	first.requireEqual(db, odd)
	second.requireEqual(db, odd)
}

// logWatcher is a mirror that notes how large the log grows.
type logWatcher struct {
	*mirror
	stream  *pgwake.Stream
	largest int64
}

func (m *logWatcher) Write(ctx context.Context, batch *event.Batch) (uint64, error) {
	m.largest = max(m.largest, m.stream.Status().LogBytes)
	return m.mirror.Write(ctx, batch)
}

func TestOneLargePollKeepsToTheLogsLimit(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t).Database(t)
	db.Exec(bigTable)
	sink := &logWatcher{mirror: newMirror(t)}
	sink.stream = mustOpen(t, pgwake.Options{Source: db.URL, StateDir: t.TempDir(), Mode: event.Xmin, MaxLog: 8 << 20, Sinks: []sinks.Target{pgwake.SinkOf("sink", sink)}})
	defer sink.stream.Close()
	_, err := sink.stream.Sync(t.Context())
	require.NoError(t, err)

	db.Exec("update big set version = 1")
	sink.largest = 0
	sink.stall = make(chan struct{})
	var syncing sync.WaitGroup
	syncing.Go(func() { _, err = sink.stream.Sync(t.Context()) })
	rig.Until(t, "the log to fill", func() bool {
		state := sink.stream.Status()
		return state.Events["update"] > 0 && state.LogBytes > 8<<20
	})
	db.Exec("begin; set local lock_timeout = '20s'; lock table big; commit")
	close(sink.stall)
	syncing.Wait()
	require.NoError(t, err)
	require.Less(t, sink.largest, int64(24<<20))
	sink.requireEqual(db, "true")
}

func TestVerifyWaitsForNoOtherSinksSeed(t *testing.T) {
	t.Parallel()
	server := pgtest.New(t)
	db := server.Database(t)
	db.Exec(bigTable + "; create table small (id int primary key); insert into small values (1)")
	replica, err := pgwake.SinkURL(server.Database(t).URL + "#tables=small")
	require.NoError(t, err)
	options := pgwake.Options{Source: db.URL, StateDir: t.TempDir(), Mode: event.Xmin, Sinks: []sinks.Target{replica}}
	syncOnce(t, options)

	stalled := newMirror(t)
	stalled.stall = make(chan struct{})
	defer close(stalled.stall)
	options.Sinks = append(options.Sinks, pgwake.SinkOf("stalled", stalled))
	stream := mustOpen(t, options)
	t.Cleanup(func() { assert.NoError(t, stream.Close()) })
	go func() { _ = stream.Run(t.Context()) }()
	rig.Until(t, "the seed to begin", func() bool { return stalled.count(event.Snapshot) > 0 })

	ctx, cancel := context.WithTimeout(t.Context(), rig.Timeout)
	defer cancel()
	report, err := stream.Verify(ctx, pgwake.VerifyRequest{})
	require.NoError(t, err)
	require.True(t, report.Equal)
}
