// Package logical captures changes by logical decoding.
//
// The slot is told only of positions that the store holds durably. It is read
// in two ways, by one decoder. A walsender gives the lowest latency, but makes
// a system call for every message; so a backlog is read through the slot's SQL
// function, in slices, which is about three times as fast.
//
// A transaction is passed on only once a snapshot sees it. Its commit reaches
// the WAL a moment before that, or long before under synchronous replication,
// and a poll in between would seem to undo it. For the same reason the
// transactions that a cut sees are not quite a prefix of the WAL: an exact read
// defers the others to the next.
package logical
