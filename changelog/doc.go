// Package changelog turns "this row is now so" and "this row is gone" into
// events, and commits them together with the position that they lead to.
//
// A stream has one Writer. Every mode, and every repair, writes rows through
// one of its Tables, which appends the event and updates the row index in one
// step. As the index decides what is an insert, an update or a delete, no
// consumer ever sees an insert of a live key or a change to a dead one,
// whichever way the change was found.
//
// An index entry is a hash of the row, then the whole row where it will be
// needed: to show the previous row, or to fill in a large value that logical
// decoding leaves out. A large row is kept apart, with a zero byte in its place.
// A table without a key is indexed by a hash of the whole row, with the number
// of identical rows in place of the hash.
//
// The Writer knows nothing of the source or the sinks, and waits for neither.
package changelog
