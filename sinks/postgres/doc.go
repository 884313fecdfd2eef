// Package postgres keeps a copy of the stream's tables in another Postgres
// database.
//
// # Exactly once
//
// Rows, DDL and the cursor commit in one transaction, which stays open while a
// source transaction goes on. Each transaction first swaps the cursor from the
// value that this sink last saw, so of two writers one fails before it has
// changed anything. The schema pgwake at the replica also records, in a ledger
// for each copy, its source, its tables and types, and the shape that each table
// was last given: that, not an event's account of what came before, is what a
// schema event is compared with.
//
// # Speed
//
// A batch is netted by key, which leaves each table three sets: deletes,
// updates and new rows. Each is one statement, new rows a COPY, and statements
// whose answer is not needed share a round trip. A new table gets its key after
// its first copy. The fast statements assume that the replica is in step; where
// it is not, a COPY is redone as an upsert, and an update adds the missing rows.
//
// # Constraints
//
// The sink creates no constraint but the key. Polls fold changes and a new
// column is filled by later updates, so the replica passes through states that
// the source's NOT NULL, UNIQUE, CHECK and foreign keys would reject.
package postgres
