package pgwake_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake"
	"github.com/pgwake/pgwake/detect"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/tests/pgtest"
	"github.com/pgwake/pgwake/tests/rig"
)

// consumer keeps "op id" for each row event that it is handed.
type consumer struct {
	mu   sync.Mutex
	seen []string
}

func (c *consumer) handle(_ context.Context, e event.Event) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.Key != nil {
		c.seen = append(c.seen, fmt.Sprintf("%s %s", e.Op, e.Key["id"]))
	}
	return nil
}

func (c *consumer) events() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.seen)
}

func (c *consumer) await(t *testing.T, want string) {
	t.Helper()
	rig.Until(t, want, func() bool { return slices.Contains(c.events(), want) })
}

func mustOpen(t *testing.T, options pgwake.Options) *pgwake.Stream {
	stream, err := pgwake.Open(options)
	require.NoError(t, err)
	return stream
}

// embedded is a stream that runs in the test's process, into a consumer and a replica.
type embedded struct {
	consumer
	options         pgwake.Options
	source, replica *pgtest.DB
	stream          *pgwake.Stream
	// stop ends the run and closes the stream.
	stop func()
}

func embed(t *testing.T, source *pgtest.DB, name string, mode event.Mode) *embedded {
	e := &embedded{source: source, replica: source.Server.Database(t)}
	replica, err := pgwake.SinkURL(e.replica.URL)
	require.NoError(t, err)
	e.options = pgwake.Options{Source: source.URL, StateDir: t.TempDir(), Name: name, Mode: mode, Interval: 50 * time.Millisecond,
		FailOnGap: true, Sinks: []sinks.Target{pgwake.SinkFunc("consumer", e.handle), replica}}
	e.stream = mustOpen(t, e.options)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, e.stream.Run(ctx)) })
	e.stop = sync.OnceFunc(func() {
		cancel()
		running.Wait()
		assert.NoError(t, e.stream.Close())
	})
	t.Cleanup(e.stop)
	return e
}

func TestStreamsShareAProcess(t *testing.T) {
	t.Parallel()
	server := pgtest.New(t)
	// The databases' ids differ, so that an event in the wrong stream shows.
	firstID := map[*pgtest.DB]int{server.Database(t): 100, server.Database(t): 200}
	var streams []*embedded
	for db, id := range firstID {
		db.Exec(fmt.Sprintf("create table orders (id int primary key); insert into orders values (%d)", id))
		for _, mode := range []event.Mode{event.Logical, event.Trigger, event.Xmin} {
			streams = append(streams, embed(t, db, string(mode), mode))
		}
	}
	want := map[*pgtest.DB][]string{}
	expect := func(op string, offset int) {
		for db, id := range firstID {
			want[db] = append(want[db], fmt.Sprint(op, " ", id+offset))
		}
		for _, e := range streams {
			e.await(t, fmt.Sprint(op, " ", firstID[e.source]+offset))
			require.Equal(t, want[e.source], e.events())
			e.replica.Await("select to_regclass('orders') is not null")
			e.replica.Await("select count(*) = $1 from orders", offset+1)
			state := e.stream.Status()
			require.Equal(t, e.options.Mode, state.Mode)
			require.Empty(t, state.Error)
		}
	}
	insert := func(offset int) {
		for db, id := range firstID {
			db.Exec("insert into orders values ($1)", id+offset)
		}
		expect("insert", offset)
	}
	expect("snapshot", 0)
	insert(1)

	// Stopping and removing the streams of one database leaves those of the same names on the other.
	for _, e := range streams[:3] {
		e.stop()
		_, err := pgwake.Teardown(t.Context(), e.options)
		require.NoError(t, err)
	}
	streams = streams[3:]
	insert(2)

	// And so does removing one stream of a database.
	streams[0].stop()
	_, err := pgwake.Teardown(t.Context(), streams[0].options)
	require.NoError(t, err)
	streams = streams[1:]
	insert(3)
}

func TestAStreamCannotTakeAnothersPlaceInTheSameProcess(t *testing.T) {
	s := newShop(t)
	first := embed(t, s.DB, "", event.Logical)
	first.await(t, "snapshot 1")

	_, err := pgwake.Open(first.options)
	require.ErrorAs(t, err, new(*pgwake.InUseError))
	second := mustOpen(t, pgwake.Options{Source: s.URL, StateDir: s.dir, Reset: true})
	_, err = second.Sync(t.Context())
	require.Error(t, err)
	require.NoError(t, second.Close())

	s.Exec("insert into orders values (2)")
	first.await(t, "insert 2")
	require.Equal(t, []string{"snapshot 1", "insert 2"}, first.events())
}

func TestSinkFuncIsSentOnlyTheFailedEventAgain(t *testing.T) {
	s := newShop(t)
	s.Exec("insert into orders values (2), (3)")
	var c consumer
	failed := false
	flaky := pgwake.SinkFunc("flaky", func(ctx context.Context, e event.Event) error {
		_ = c.handle(ctx, e)
		if string(e.Key["id"]) == "2" && !failed {
			failed = true
			return errors.New("not now")
		}
		return nil
	})
	stream := mustOpen(t, pgwake.Options{Source: s.URL, StateDir: s.dir, Sinks: []sinks.Target{flaky}})
	defer stream.Close()
	_, err := stream.Sync(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{"snapshot 1", "snapshot 2", "snapshot 2", "snapshot 3"}, c.events())
}

func TestASinksOwnErrorComesBackFromSync(t *testing.T) {
	s := newShop(t)
	full := errors.New("the queue is full")
	failing := pgwake.SinkFunc("failing", func(context.Context, event.Event) error { return full })
	stream := mustOpen(t, pgwake.Options{Source: s.URL, StateDir: s.dir, Sinks: []sinks.Target{failing}, RetryFor: -1})
	defer stream.Close()
	_, err := stream.Sync(t.Context())
	require.ErrorIs(t, err, full)
	require.ErrorIs(t, err, pgwake.ErrIncomplete)
}

func TestANilSelectionNeverWidensAStream(t *testing.T) {
	s := newShop(t)
	var cards []string
	options := pgwake.Options{Source: s.URL, StateDir: s.dir, Selection: &pgwake.Selection{ExcludeColumns: []string{"orders.card"}},
		Sinks: []sinks.Target{pgwake.SinkFunc("cards", func(_ context.Context, e event.Event) error {
			if e.After != nil {
				cards = append(cards, string(e.After["card"]))
			}
			return nil
		})}}
	syncOnce := func() error {
		stream := mustOpen(t, options)
		defer stream.Close()
		_, err := stream.Sync(t.Context())
		return err
	}
	require.NoError(t, syncOnce())
	s.Exec("insert into orders values (2, '5500')")
	options.Selection = nil
	err := syncOnce()
	require.ErrorAs(t, err, new(*pgwake.WiderError))
	require.ErrorContains(t, err, "Selection.ExcludeColumns orders.card")
	options.Existing = true
	require.NoError(t, syncOnce())
	require.Equal(t, []string{"", ""}, cards)
}

func TestTypedErrors(t *testing.T) {
	s := newShop(t, "wal_level=replica")
	syncWith := func(options pgwake.Options) error {
		options.Source = cmp.Or(options.Source, s.URL)
		options.StateDir = cmp.Or(options.StateDir, t.TempDir())
		stream := mustOpen(t, options)
		defer stream.Close()
		_, err := stream.Sync(t.Context())
		return err
	}
	missing := filepath.Join(t.TempDir(), "missing")
	_, err := pgwake.Open(pgwake.Options{StateDir: missing, Existing: true})
	require.ErrorIs(t, err, pgwake.ErrNoStream)
	require.NoDirExists(t, missing)
	failed := t.TempDir()
	err = syncWith(pgwake.Options{StateDir: failed, Mode: event.Logical})
	require.ErrorIs(t, err, pgwake.ErrModeImpossible)
	require.ErrorIs(t, syncWith(pgwake.Options{StateDir: failed, Existing: true}), pgwake.ErrNoStream, "its first start failed")
	require.ErrorAs(t, err, new(*detect.Blocker))

	require.NoError(t, syncWith(pgwake.Options{Mode: event.Trigger, StateDir: s.dir}))
	require.ErrorIs(t, syncWith(pgwake.Options{}), pgwake.ErrStateLost)
	require.ErrorIs(t, syncWith(pgwake.Options{Source: s.Server.Database(t).URL, StateDir: s.dir}), pgwake.ErrOtherSource)

	s.Admin("create table secrets (id int primary key)")
	err = syncWith(pgwake.Options{StateDir: s.dir})
	require.ErrorIs(t, err, pgwake.ErrIncomplete)
	unreadable, ok := errors.AsType[*pgwake.TableError](err)
	require.True(t, ok, err)
	require.Equal(t, "public.secrets", unreadable.Table)

	closed := mustOpen(t, pgwake.Options{Source: s.URL, StateDir: s.dir})
	require.NoError(t, closed.Close())
	require.ErrorIs(t, closed.Run(t.Context()), pgwake.ErrClosed)
}

func TestACallerWhoGivesUpFailsNoOther(t *testing.T) {
	s := newShop(t)
	var stalls atomic.Bool
	stalled, resume := make(chan struct{}), make(chan struct{})
	sink := pgwake.SinkFunc("sink", func(context.Context, event.Event) error {
		if stalls.Swap(false) {
			close(stalled)
			<-resume
		}
		return nil
	})
	stream := mustOpen(t, pgwake.Options{Source: s.URL, StateDir: t.TempDir(), Sinks: []sinks.Target{sink}})
	defer stream.Close()
	_, err := stream.Sync(t.Context())
	require.NoError(t, err)

	// Nothing is running, so the first backfill starts a sync of its own, which waits for the sink.
	stalls.Store(true)
	impatient, giveUp := context.WithCancel(t.Context())
	first, second := make(chan error), make(chan error)
	go func() { first <- stream.Backfill(impatient, pgwake.BackfillRequest{Table: "orders"}) }()
	<-stalled
	go func() { second <- stream.Backfill(t.Context(), pgwake.BackfillRequest{Table: "orders"}) }()
	s.Exec("analyze") // by which time the second has joined in
	giveUp()
	require.ErrorIs(t, <-first, context.Canceled)
	close(resume)
	require.NoError(t, <-second)
}
