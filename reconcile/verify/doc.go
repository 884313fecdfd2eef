// Package verify compares tables on a source and on its replica, and names the
// keys that differ.
//
// # Finding suspects
//
// Each server hashes its own rows. A row's id is the hash of its key, or without
// a key of the whole row, and its bucket is the id's low bits. The servers return
// a count and a sum of hashes for each bucket, so equal tables cost one scan and
// a few kilobytes. Buckets that differ are split by more bits for as long as that
// pays, and only then are their rows' hashes fetched, a bounded number at a time.
//
// # Telling lag from a difference
//
// Under writes the replica always trails, so a suspect is not yet a difference.
// It becomes one only in this order:
//
//  1. The row is read on the replica, then on the source.
//  2. The replica catches up with everything committed so far.
//  3. Both are read again, and neither has changed, xmin included.
//
// The source held that very row version from before the catch-up until after
// it, so the replica must have it. A row that is absent from the source has no
// xmin to show that it did not come and go, and so must stay absent for several
// rounds. A row that changes in every round is counted apart.
package verify
