// Package xmin is the mode that needs only SELECT, and creates nothing on the
// source. It has no feed, only a rule: which rows a poll must read. The other
// modes use the same rule for the tables that their feeds do not carry.
//
// Every row has in xmin the id of the transaction that wrote it. Keeping the
// highest xmin seen would be simpler, but a lower id can commit later and be
// skipped. So a poll reads every row that is not older than the oldest
// transaction which the last poll could not see. Package reconcile drops those
// that are already known, and finds the deletes, which leave no row to read.
package xmin

import (
	"fmt"
	"time"

	"github.com/pgwake/pgwake/modes"
)

// Horizon is a transaction id such that all that older ones wrote is known.
// The zero Horizon knows nothing, so that every row is read.
type Horizon uint64

// After returns the horizon of one who knows all that a snapshot sees.
func After(seen modes.Snapshot) Horizon { return Horizon(seen.Xmin) }

// maxAge is far below the 2^31 at which a row's 32-bit xmin no longer tells older from newer.
const maxAge = 1 << 30

// Usable reports whether the horizon still tells recent rows from settled ones.
func (h Horizon) Usable(now modes.Snapshot) bool { return h != 0 && now.Xmax <= uint64(h)+maxAge }

// firstNormalXID follows the ids that Postgres reserves, whose age is not a number of transactions.
const firstNormalXID = 3

// RecentSQL is true of the rows that are not older than the horizon. It is true
// of a few frozen rows too, which keep their xmin for ever.
func (h Horizon) RecentSQL() string {
	// An age is negative for such a row half the time. As an oid, which is unsigned, it is then too large.
	return fmt.Sprintf("age(xmin)::oid <= (select age('%d'::xid)::oid)", max(uint32(h), firstNormalXID))
}

// Idle reports whether no transaction has ended between two snapshots, so that a
// poll would find nothing. A standby's snapshot does not list the running
// transactions, so there it is known only if none is running.
func Idle(last, now modes.Snapshot, standby bool) bool {
	return last.Compare(now) >= 0 && (!standby || now.Xmin == now.Xmax)
}

// Rest returns how long to leave the source alone after polls that took this
// long. Each scans its table, so they get a fifth of the time at most.
func Rest(polling time.Duration) time.Duration { return 4 * polling }
