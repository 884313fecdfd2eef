// Package catalog describes the source's tables, and decides what a stream sends of them.
//
// Read returns the Tables as one snapshot sees them. The fingerprints are cheap
// queries that tell when to read again.
//
// All else is pure. A Selection is the user's list of rules, and Resolve applies
// it to the Tables, which gives a Choice for each table that is sent. Matching
// rules by name alone would leak a masked column as soon as it was renamed or
// copied. So Resolve also takes and returns a Memory of where each rule applied,
// by which rules follow their data, and CheckNarrow notices a rule that has gone.
package catalog
