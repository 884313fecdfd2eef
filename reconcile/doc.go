// Package reconcile compares a table with the row index, in one snapshot, and
// logs the differences. That one operation is xmin mode, the first copy, the
// repair after DDL, and the healing of any gap.
//
// Keeping the highest xmin seen would be simpler, but a lower xid can commit
// later and be skipped. So a poll reads every row that is not older than the
// oldest transaction that the last poll could not see, and the index's hashes
// drop those that are already known.
//
// Deletes leave no row to read. But the index and the new keys together are a
// superset of the table, so its count of rows says how many went, and only then are
// keys compared: by counts per bucket first, so that few cross the network.
package reconcile
