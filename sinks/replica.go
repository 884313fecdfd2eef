package sinks

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake/event"
)

// Replica is the read side of a sink that keeps a copy of the tables in Postgres.
// It lets a stream rebuild a lost state folder, and verify the copy.
type Replica interface {
	// Holdings returns what the replica has of Env.Name and its source, under any
	// stream id, or nil if it has nothing. It returns a RefusedError if another
	// source's copy is in that place.
	Holdings(ctx context.Context) (*Holdings, error)
	// Claim makes Env.Stream the writer of those tables, with the cursor at seq.
	Claim(ctx context.Context, seq uint64) error
	// Relation returns SQL for a FROM clause that yields the table's live rows
	// under the shape's column names.
	Relation(ctx context.Context, shape *event.Shape) (string, error)
	// Conn is the connection on which Relation's SQL runs.
	Conn() *pgx.Conn
	// Close closes that connection.
	Close() error
}

// Holdings is the metadata that a [Replica] keeps of the stream that writes to it.
type Holdings struct {
	// Seq is the replica's cursor.
	Seq uint64
	// Stream is the id of the stream that wrote last.
	Stream string
	// Rules is what that stream's Rules.Current gave.
	Rules string
	// Tables are the latest shapes of the tables that it keeps in step.
	Tables []*event.Shape
	// Dropped are the last shapes of tables that it keeps after their drop.
	Dropped []*event.Shape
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
