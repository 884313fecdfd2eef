// Command demo shows bin/pgwake at work on a throwaway server: the same changes
// in each mode, a move between modes while it runs, and a dropped slot healed.
// `make demo` runs it. It fails if pgwake prints anything but what it should.
package main
