// Pgwake captures the changes in a Postgres database by logical decoding,
// triggers or xmin polling, and emits them as one stream of events.
//
// This package is flags and output around the library, github.com/pgwake/pgwake, of
// which it uses only the public API. Below internal, config gathers the settings,
// control reaches a running stream, and web serves the page and the metrics.
//
// Events and reports go to stdout; logs, progress and errors go to stderr. The
// exit status is 0 when done, 1 on failure and 2 for wrong usage.
package main
