// Package postgres keeps a copy of the stream's tables in another Postgres
// database.
//
// # Exactly once
//
// Rows, DDL and the cursor commit in one transaction, which stays open while a
// source transaction goes on. Each transaction first swaps the cursor from the
// value that this sink last saw, so of two writers one fails before it has
// changed anything.
//
// # Parts
//
// This package decides when to commit (sink.go), what each event calls for
// (apply.go), and what is done once the stream is quiet (flush.go). The work is
// in the packages under internal:
//
//	schema    DDL: tables, keys, types, indexes and sequences
//	load      rows: coalesced by key, and written by COPY or as sets
//	metadata  the schema pgwake: the cursor, the owner, stored shapes and rules
//	relation  a table as the replica's catalog has it; all that load knows of schema
//	encode    rows in the binary and text formats
//	pipeline  the connection, which batches statements and keeps the first error
//
// # Loads
//
// A new table gets its key after its first copy. No event marks the end of that,
// and other tables' events may come in between. So snapshot rows are appended until
// the table has any other change, or none have come for a while. More of them after
// that are upserted: a wrong guess costs only time.
//
// # Constraints
//
// The sink creates no constraint but the key. Polls coalesce changes and a new
// column is filled by later updates, so the replica passes through states that
// the source's NOT NULL, UNIQUE, CHECK and foreign keys would reject.
package postgres
