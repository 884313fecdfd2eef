package delivery

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/store"
)

var errDown = errors.New("it is down")

// destination is a scripted sink's other end, which outlives each opening.
type destination struct {
	id string
	// replica makes it commit whole transactions, with a cursor.
	replica   bool
	tables    func(*event.Shape) bool
	selection string

	mu sync.Mutex
	// failure is returned by Open and Write, and gate holds up Write until it closes.
	failure error
	gate    chan struct{}
	opens   int
	// commits has the events of each commit that had any, and unread those that took has yet to return.
	commits [][]string
	unread  []string
	cursor  uint64
	found   bool
}

type connection struct {
	*destination
	pending []string
}

type replicaConnection struct{ *connection }

func (c replicaConnection) Cursor(context.Context) (uint64, bool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.cursor, c.found, nil
}

func (d *destination) target() sinks.Target {
	target := sinks.Target{ID: d.id, Wants: d.tables, Selection: d.selection, Open: func(context.Context, sinks.Env) (sinks.Sink, error) {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.opens++
		if d.replica {
			return replicaConnection{&connection{destination: d}}, d.failure
		}
		return &connection{destination: d}, d.failure
	}}
	if d.replica {
		target.Replica = func(context.Context, sinks.Env) (sinks.Replica, error) { return nil, errors.ErrUnsupported }
	}
	return target
}

func (c *connection) Close() error { return nil }

func (c *connection) Write(ctx context.Context, batch *event.Batch) (uint64, error) {
	c.mu.Lock()
	gate := c.gate
	c.mu.Unlock()
	if gate != nil {
		select {
		case <-gate:
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure != nil {
		return 0, c.failure
	}
	for _, r := range batch.Records {
		c.pending = append(c.pending, describe(r))
	}
	if c.replica && batch.Open {
		return 0, nil
	}
	if len(c.pending) > 0 {
		c.commits = append(c.commits, c.pending)
	}
	c.unread = append(c.unread, c.pending...)
	c.pending = nil
	c.cursor, c.found = batch.Through, true
	return batch.Through, nil
}

// describe gives "TABLE VALUE" for a row, and "TABLE OP" for the rest.
func describe(r event.Record) string {
	switch {
	case r.Detail != nil && r.Detail.Dropped:
		return r.Shape.Name + " dropped"
	case r.Op == event.Schema:
		return r.Shape.Name + " schema"
	case r.Op == event.Truncate:
		return r.Shape.Name + " truncate"
	}
	value, _ := r.After.Next()
	return r.Shape.Name + " " + string(value)
}

func (d *destination) set(change func()) {
	synctest.Wait()
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
}

func (d *destination) fail(err error) { d.set(func() { d.failure = err }) }

// stall holds up writes until the function that it returns is called.
func (d *destination) stall() (release func()) {
	gate := make(chan struct{})
	d.set(func() { d.gate = gate })
	return func() {
		close(gate)
		synctest.Wait()
	}
}

// took returns what was committed since the last call, once the workers are idle.
func (d *destination) took() (events string) {
	d.set(func() {
		events = strings.Join(d.unread, ", ")
		d.unread = nil
	})
	return events
}

func (d *destination) lastCommit() (events string) {
	d.set(func() { events = strings.Join(d.commits[len(d.commits)-1], ", ") })
	return events
}

// rig plays the engine, on a disk in memory and a simulated clock. Its log starts with the tables a and b.
type rig struct {
	*testing.T
	*Dispatcher
	disk   vfs.FS
	dir    string
	writer *store.Writer
	a, b   *event.Shape
	shapes uint32
}

func simulate(t *testing.T, test func(r *rig)) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, disk: vfs.NewMem(), dir: dir}
		r.open()
		defer r.close()
		r.a, r.b = r.shape(1, "a"), r.shape(2, "b")
		r.schema(r.a, &event.Detail{})
		r.schema(r.b, &event.Detail{})
		test(r)
	})
}

func (r *rig) ok(err error) {
	r.Helper()
	require.NoError(r, err)
}

func (r *rig) open() {
	s, err := store.Open(r.disk, "/state", zap.NewNop())
	r.ok(err)
	r.Dispatcher, err = New(s, Config{Dir: r.dir, Log: zap.NewNop()})
	r.ok(err)
	r.writer = s.Writer()
}

func (r *rig) close() {
	r.Stop()
	r.ok(errors.Join(r.writer.Close(), r.store.Close()))
}

// restart is a new process with these sinks.
func (r *rig) restart(destinations ...*destination) {
	synctest.Wait()
	r.close()
	r.open()
	r.start(destinations...)
}

func (r *rig) start(destinations ...*destination) {
	var targets []sinks.Target
	for _, d := range destinations {
		targets = append(targets, d.target())
	}
	r.ok(r.Start(targets, sinks.Env{Stream: "s"}, true))
	synctest.Wait()
}

// admit starts sinks that have been there from the first event, and returns once they have both tables.
func (r *rig) admit(destinations ...*destination) {
	for _, d := range destinations {
		r.ok(r.Admit(d.target(), 0))
	}
	r.start(destinations...)
	for _, d := range destinations {
		require.Equal(r, "a schema, b schema", d.took())
	}
}

// pass moves the simulated clock on.
func (r *rig) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) head() store.Head {
	head, _ := r.store.Head()
	return head
}

func (r *rig) shape(table uint32, name string) *event.Shape {
	r.shapes++
	shape := &event.Shape{ID: r.shapes, Table: table, Schema: "public", Name: name}
	r.ok(r.writer.AddShape(shape))
	return shape
}

func (r *rig) log(audience store.Audience, records []event.Record) {
	r.writer.Audience = audience
	for _, record := range records {
		record.Mode = event.Xmin
		r.writer.Log(&record)
	}
}

func (r *rig) commit(audience store.Audience, records ...event.Record) {
	r.log(audience, records)
	r.ok(r.writer.Commit(false))
}

// commitOpen leaves the log within a source transaction.
func (r *rig) commitOpen(audience store.Audience, records ...event.Record) {
	r.log(audience, records)
	r.ok(r.writer.Commit(true))
}

func row(shape *event.Shape, value string, padding int) event.Record {
	return event.Record{Op: event.Insert, Shape: shape, After: event.Row{}.Append([]byte(value)).Append(make([]byte, padding))}
}

func (r *rig) insert(shape *event.Shape, value string) {
	r.commit(store.Everyone, row(shape, value, 0))
}

// fill logs rows of a kilobyte, one to a commit.
func (r *rig) fill(rows int) {
	for i := range rows {
		r.commit(store.Everyone, row(r.b, fmt.Sprint(i), 1000))
	}
}

func (r *rig) schema(shape *event.Shape, detail *event.Detail) {
	r.commit(store.Everyone, event.Record{Op: event.Schema, Shape: shape, Detail: detail})
}

// seed returns the only seed that a table needs.
func (r *rig) seed(shape *event.Shape) *Seed {
	r.Helper()
	synctest.Wait()
	seeds := r.Seeds(shape)
	require.Len(r, seeds, 1)
	return &seeds[0]
}

// begin starts a table's only seed, and logs its first row.
func (r *rig) begin(shape *event.Shape, value string) *Seed {
	r.Helper()
	seed := r.seed(shape)
	require.True(r, seed.Ready)
	r.announce(seed, shape, row(shape, value, 0))
	return seed
}

// announce starts an attempt, and commits its first records.
func (r *rig) announce(seed *Seed, shape *event.Shape, rows ...event.Record) {
	_, err := seed.Begin()
	r.ok(err)
	records := []event.Record{{Op: event.Schema, Shape: shape, Detail: &event.Detail{}}}
	if seed.Truncate {
		records = append(records, event.Record{Op: event.Truncate, Shape: shape})
	}
	r.commit(seed.Audience, append(records, rows...)...)
}

func (r *rig) done(seed *Seed) { r.ok(seed.Done(r.head().Seq)) }

// continues reports whether a seed's sink waits for more of its table, and cancels all other attempts.
func (r *rig) continues(seed *Seed) bool {
	synctest.Wait()
	waiting, err := r.Continue(map[store.Audience]uint32{seed.Audience: seed.table})
	r.ok(err)
	return waiting[seed.Audience]
}

// cancel gives up every unfinished attempt.
func (r *rig) cancel() {
	_, err := r.Continue(nil)
	r.ok(err)
}

// woken reports whether Wake has been signalled since the last call.
func (r *rig) woken() bool {
	synctest.Wait()
	select {
	case <-r.Wake():
		return true
	default:
		return false
	}
}

func (r *rig) state(id string) string {
	synctest.Wait()
	for _, sink := range r.Status([]uint32{1, 2}) {
		if sink.ID == id {
			return sink.State
		}
	}
	return ""
}
