// Command torture runs the built pgwake under load and random faults, and has
// package checker judge what reached its sinks.
//
// A round has its own source, replica and state folder, and a seed that decides
// its first mode, its faults and its writers' statements, though not their
// timing. Faults come in bursts. After each, the stream must recover by itself,
// and may record only the gaps that the burst accounts for.
//
// What really happened is taken from an audit table that triggers fill in the
// writers' own transactions, so it is right even when a writer never learns
// whether its commit went through.
package main
