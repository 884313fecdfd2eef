// Package assemble takes the changes that a feed reads and writes them through the
// ledger, so that they come out as a poll of the same change would give them.
//
// It puts values in the table's order, fills in what the feed left out (large
// unchanged values, generated columns), applies row filters and masks, and
// chains a row's versions when triggers record them out of order. A change
// that it cannot be sure of is never guessed at: the table is folded, and the
// poll that follows sends what differs.
package assemble
