// Package pgwake runs a stream: it ties the source's feed and polls to the
// store, and the store to the sinks.
//
// A Stream is an open state folder. A session is one connected stretch of its
// life, and works in rounds:
//
//  1. take a cut, and survey the catalog at that cut;
//  2. read the feed up to the cut;
//  3. poll the tables that are due, for about a second;
//  4. commit, and only then confirm to the source.
//
// Any failure ends the session and drops all that is not committed. The next
// session starts from the store, just as a new process would, so there is one
// way to recover and it is used all the time.
package pgwake
