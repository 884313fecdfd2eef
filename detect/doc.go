// Package detect finds out which capture modes a server and role allow, picks
// one, and says how to make each of the others possible.
//
// It goes from facts to a report to a choice. Probe, the only part that talks to
// the server, returns Facts. All else is a pure function of those: Carries judges
// one table, and Decide reports on every mode and table, and picks the best mode
// that nothing blocks.
//
// A table can fail a mode in two ways. It may be unfit, as a table without a
// key is for logical decoding; it is then polled, and the mode stays possible.
// Or the role may lack a right on it; it is polled too, but a mode for which
// that leaves no table at all is ruled out. Polling needs only SELECT, so xmin
// is never ruled out: a table that cannot be read is an error in every mode,
// which Unreadable explains.
//
// A provider's markers only choose the wording of a fix. What is possible is
// decided by trying it, since providers grant replication in ways that the
// catalog does not show. Probe changes nothing, but for a temporary slot that
// it makes and drops in one statement, to try a plugin or a standby.
package detect
