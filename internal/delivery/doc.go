// Package delivery carries the log to the sinks, each at its own pace, and trims
// what they all have. It never calls the engine, which listens to [Dispatcher.Wake].
//
// Each sink has a stored cursor, and while the Dispatcher is started, a worker that
// opens the sink, hands it batches, and opens it again after a failure.
//
// # Trimming
//
// Events that every sink has acknowledged are dropped once they are older than the
// retention, or sooner if the log is over its limit. If that is not enough, so are
// those that every live sink has been handed: a sink that is down falls out of the
// log. [Dispatcher.WaitForRoom] holds capture back for the live ones.
//
// # Seeding
//
// A sink that is new, or has fallen out of the log, starts again at the log's end with
// a new audience. It gets a table's changes only after a seed: that table's current
// rows, logged for its audience alone. A table that joins a sink's selection is seeded
// likewise. The engine
//
//  1. logs the [Dispatcher.Notices], commits, and calls [Seed.Begin];
//  2. logs a private schema event, and a private truncate if the Seed asks for one;
//  3. logs private rows, a chunk at a time while the Seed is Ready, between anyone's
//     events and across restarts, while [Dispatcher.Continue] says that the sink waits;
//  4. logs the private changes that bring those rows up to the log's position, commits,
//     and calls [Seed.Done] before it commits another public row event of the table.
//
// So of a table that it needs a seed of, a sink gets
//
//   - no public record up to the end of the seed, not even a schema event: a change of key, say, may
//     not fit half of the rows. The engine cancels an attempt whose table changes its shape or is dropped;
//   - the private records of the latest attempt, unless that is cancelled;
//   - every Notice, which says that a name under which it holds rows is now unused.
//
// Private records do not count towards the log's limit. They are freed once their sink
// has acknowledged them, or once it has been handed them if its own outgrow that limit.
//
// A replica that may have the table already gets everything from the truncate to Done,
// other tables' events included, as one open transaction. Holding the rows back would keep
// that transaction short, but would need disk for the whole table. So that replica commits
// nothing until the attempt ends. If the engine cannot go on with one, [Dispatcher.Continue]
// cancels it: the replica then rolls back, and gets the rest without the seed.
// When the stream does not follow, [Dispatcher.Drain] cancels such an attempt.
package delivery
