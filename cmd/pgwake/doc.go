// Pgwake captures the changes in a Postgres database by logical decoding,
// triggers or xmin polling, and emits them as one stream of events.
//
// This package is flags and output only. Settings come from cmd/pgwake/internal/config,
// capture is internal/engine, and cmd/pgwake/internal/control reaches a running stream.
//
// Events and reports go to stdout; logs, progress and errors go to stderr. The
// exit status is 0 when done, 1 on failure and 2 for wrong usage.
package main
