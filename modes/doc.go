// Package modes defines a Feed: a way to be told of changes as they were made.
// The packages below it are the three modes. None knows of another, of the
// store, or of a sink.
//
// All modes share one kind of position, an MVCC snapshot: "every transaction
// that this snapshot sees is in the log". A feed can read exactly up to such a
// cut, and start from one. So a stream moves between modes by preparing the
// new feed, taking a cut, and reading the old feed up to it: what the cut sees
// came from the old feed, all else will come from the new, and nothing comes
// from both.
//
// A feed need not carry every table, or any. What it does not carry is polled,
// by the rule of xmin mode, which has no feed at all.
package modes
