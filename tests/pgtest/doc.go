// Package pgtest runs real Postgres servers on loopback, for tests and for the
// demo, bench and torture programs.
//
// A Cluster is one server and reports failure as an error. A Server wraps it
// for a test: it fails the test instead, and afterwards is emptied and lent to
// the next test that asks for the same settings.
//
// The binaries come from $PGWAKE_TEST_PGBIN, else from the distribution's
// packages, whether scripts/with has unpacked them or the machine has them, else
// from a conda environment. Postgres refuses to run as root, so under root it
// runs as postgres or nobody.
//
// All that a process starts lives in one temporary folder. A small shell waits
// on a pipe from the process, and when that closes, however the process ended,
// stops the servers and removes the folder. Only the result of initdb is kept,
// in the cache folder.
package pgtest
