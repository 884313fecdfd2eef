// Package pgwake captures the changes in a Postgres database and delivers them to
// sinks. It is the engine of the pgwake command, for Go programs to embed.
//
// [Open] takes [Options] and returns a [Stream]. [Stream.Run] delivers until its
// context ends; [Stream.Sync] delivers all that is committed, and returns. A new
// sink first gets each table's current rows and then its changes. [SinkFunc] makes
// a sink of a function, and [SinkURL] a built-in one; package sinks has the interface.
//
// A stream reads changes by logical decoding, triggers or polling, whichever the
// database allows, and emits the same events from each. [Detect] says which it
// would pick. [Teardown] removes the slot or triggers of a stream that is done,
// which until then hold WAL or rows on the source.
//
// # State
//
// A stream is its state folder, which one Stream at a time may have open. Events go
// to a log there, in one commit with the stream's position, and only then is the
// source told that it may forget them. Each sink reads the log at its own pace. So
// a crash loses nothing, and a slow sink holds back neither the source nor other sinks.
//
// A process may hold any number of streams, each with its own folder and, on one
// database, its own name.
//
// docs/library.md is the guide, and docs/architecture.md follows a row from the
// source to a sink.
package pgwake
