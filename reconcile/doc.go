// Package reconcile compares a table with the row index and logs the differences.
// That one operation is xmin mode, the first copy, the repair after DDL, and the
// healing of any gap.
//
// A Poll does it in one snapshot. It reads the rows that are not older than a
// horizon (see package xmin), and the index's hashes drop those that are known.
//
// Deletes leave no row to read. But the index and the new keys together are a
// superset of the table, so its count of rows says how many went, and only then are
// keys compared: by counts per bucket first, so that few cross the network.
//
// A Scan reads the rows that are older than the horizon, a chunk of pages to a
// transaction, so that a large table holds no snapshot for long.
package reconcile
