// Package assemble takes the changes that a feed reads and writes them to the
// changelog, so that they come out as a poll of the same change would give them.
//
// It puts values in the table's order (binding.go), fills in large values that
// the feed left out (toast.go), has the server work out generated columns and row
// filters (derive.go), and chains a row's versions when triggers record them out
// of order (chain.go). A change that it cannot be sure of is never guessed at: the
// table is resynced, and the poll that follows sends what differs.
package assemble
