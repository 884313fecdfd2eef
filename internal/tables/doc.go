// Package tables keeps what a stream knows of each table: its definition, and
// how it is being captured.
//
// A table is either joined to the mode's feed, or polled. It joins at a poll,
// once the feed is known to carry every transaction that the poll did not see.
// Whenever the feed cannot be trusted for it, because of DDL, a lost trigger
// or anything else, it is folded: it goes back to being polled, the poll sends
// what differs, and it joins again. That one rule stands in for event triggers
// and for a repair of its own for each fault.
package tables
