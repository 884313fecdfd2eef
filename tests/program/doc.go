// Package program builds pgwake and runs it as a child process, for the tests
// and for the demo, bench and torture programs. It reports failure as an error;
// package rig wraps it for tests.
//
// The binary is built as its caller was: under `go test -race` it has the race
// detector. If $PGWAKE_TEST_COVERDIR names a folder, the binary also writes its
// coverage counters there when it exits, which a process killed by SIGKILL
// cannot do.
package program
