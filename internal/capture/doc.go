// Package capture is the loop that moves a source's changes into the changelog.
//
// A Supervisor is the one goroutine that owns a stream. Others send it a Command,
// or read the Board. It runs sessions, each of which lasts as long as its
// connections, and works in steps (session.go):
//
//  1. take a cut, and bring the tables into line with the catalog at it (refresher);
//  2. read the feed up to the cut (follower);
//  3. for about a second, do the table jobs that the Planner picks: polls, chunks
//     of a scan (visit), and chunks of a sink's seed (seeder);
//  4. commit, and only then confirm to the source.
//
// Any failure ends the session and drops all that is not committed. The next
// session starts from the store, just as a new process would, so there is one
// way to recover and it is used all the time.
//
// Calls go only downwards: Supervisor, session, seeder and migration, visitor,
// refresher, follower, source.
package capture
