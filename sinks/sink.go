// Package sinks defines what a destination for events must do. Each sink is a
// package below this one. Sinks know nothing of modes or of the store: they
// are handed batches in log order, from one goroutine.
package sinks

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"go.uber.org/zap"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/event"
)

// Sink delivers events.
//
// After any error the stream closes the sink, waits, opens it again and
// resumes after the last seq that it held, so a sink needs no retry loop.
type Sink interface {
	// Write borrows batch until it returns. held is the seq through which the
	// destination has everything durably, normally batch.Through. It is less,
	// or zero, when the sink failed part-way or is still gathering.
	Write(ctx context.Context, batch *event.Batch) (held uint64, err error)
	// Close discards whatever is not yet held.
	Close() error
}

// Resumer is a sink that stores its cursor with its data, and so gets each
// event exactly once.
type Resumer interface {
	// Cursor returns the seq through which the destination holds Env.Stream.
	// ok is false if it holds nothing of that stream.
	Cursor(ctx context.Context) (seq uint64, ok bool, err error)
}

// Flusher is a sink that gathers events, or has work to do once it is level
// with the log.
type Flusher interface {
	// Due says when Flush should next be called; the zero time means never.
	Due() time.Time
	// Flush is called when Due has passed, at the end of every sync, and at a clean stop.
	Flush(ctx context.Context) (held uint64, err error)
}

// Env is what a stream tells a sink that it opens.
type Env struct {
	// Stream is the stream's id, which is new whenever the state folder is.
	Stream string
	// Name is the stream's --name.
	Name string
	// Database is the source database's name.
	Database string
	// Origin says which database the stream reads now. If it is nil, Source is asked.
	Origin func() catalog.Origin
	// Rules is nil outside a stream.
	Rules Rules
	// Sinks are the IDs of the stream's sinks.
	Sinks []string
	// Dir is a folder in the state that this sink alone may make and use. It is
	// empty during a replay.
	Dir string
	// Source opens a connection to the source database, which the caller closes.
	Source func(ctx context.Context) (*pgx.Conn, error)
	Log    *zap.Logger
}

// Rules are those by which a stream withholds tables, columns and rows. A sink that
// keeps a copy stores them as an opaque text, so that they outlive the state folder.
type Rules interface {
	// Current returns the text to store, which is empty if nothing is withheld.
	Current() string
	// Admit returns a RefusedError if the stream would send what stored rules withhold.
	// writer is the id of the stream that stored them.
	Admit(ctx context.Context, stored, writer string) error
}

// Target is a configured sink that is ready to be opened.
type Target struct {
	// ID is the sink's name, else its URL without credentials or options.
	ID string
	// Selection changes whenever the choice of tables for this sink does. The
	// stream then sends it the current rows of those that are added.
	Selection string
	// Layout changes with the options that rearrange what the sink holds.
	Layout string
	// Patterns are the table patterns in its options, each of which must match.
	Patterns []string
	// Wants reports whether the sink takes a table. Nil takes all.
	Wants func(shape *event.Shape) bool
	Open  func(ctx context.Context, env Env) (Sink, error)
	// Replica is set if the sink keeps tables that can be read back.
	Replica func(ctx context.Context, env Env) (Replica, error)
}

// Replica is the read side of a sink that keeps a copy of the tables. It lets
// a stream rebuild a lost state folder, and verify the copy.
type Replica interface {
	// Holdings returns what the replica has of Env.Name and its source, under any
	// stream id, or nil if it has nothing. It returns a RefusedError if another
	// source's copy is in that place.
	Holdings(ctx context.Context) (*Holdings, error)
	// Claim hands the holdings to Env.Stream, with the cursor at seq.
	Claim(ctx context.Context, seq uint64) error
	// Relation returns SQL for a FROM clause that yields the table's live rows
	// under the shape's column names.
	Relation(ctx context.Context, shape *event.Shape) (string, error)
	// Conn is the connection on which Relation's SQL runs.
	Conn() *pgx.Conn
	Close() error
}

// Holdings is what a replica remembers of a stream.
type Holdings struct {
	Seq uint64
	// Stream is the id of the one that wrote it last, and Rules what its Rules.Current gave.
	Stream, Rules string
	// Tables are the latest shapes of the tables that it keeps in step.
	Tables []*event.Shape
	// Dropped are the last shapes of tables that it keeps after their drop.
	Dropped []*event.Shape
}

// RefusedError is a failure that someone must mend. It ends a sync at once, and
// a running stream tries again at long intervals. The sink's events are kept.
type RefusedError struct{ Err error }

func (e *RefusedError) Error() string { return e.Err.Error() }
func (e *RefusedError) Unwrap() error { return e.Err }

// BusyError is a failure whose destination said when to try again.
type BusyError struct {
	Err   error
	After time.Duration
}

func (e *BusyError) Error() string { return e.Err.Error() }
func (e *BusyError) Unwrap() error { return e.Err }
