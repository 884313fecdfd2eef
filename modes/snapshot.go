package modes

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Snapshot is an MVCC snapshot in 64-bit transaction ids. The zero Snapshot
// sees nothing.
type Snapshot struct {
	// Every transaction before Xmin has ended, and none from Xmax on is seen.
	Xmin, Xmax uint64
	// Running are the top-level transactions in between that had not ended, in order.
	Running []uint64
}

// IsZero reports whether s is the zero Snapshot.
func (s Snapshot) IsZero() bool { return s.Xmax == 0 }

// Sees reports whether a top-level transaction had ended when s was taken.
func (s Snapshot) Sees(xid uint64) bool {
	if xid < s.Xmin || xid >= s.Xmax {
		return xid < s.Xmin
	}
	_, running := slices.BinarySearch(s.Running, xid)
	return !running
}

// Compare orders two snapshots of one history by when they were taken.
func (s Snapshot) Compare(other Snapshot) int {
	return cmp.Or(cmp.Compare(s.Xmax, other.Xmax), cmp.Compare(s.Xmin, other.Xmin), cmp.Compare(len(other.Running), len(s.Running)))
}

// Widen returns the 64-bit id nearest to s that ends in these 32 bits.
func (s Snapshot) Widen(xid uint32) uint64 {
	return uint64(int64(s.Xmax) + int64(int32(xid-uint32(s.Xmax))))
}

// String returns the text of a pg_snapshot.
func (s Snapshot) String() string {
	running := make([]string, len(s.Running))
	for i, xid := range s.Running {
		running[i] = strconv.FormatUint(xid, 10)
	}
	return fmt.Sprintf("%d:%d:%s", s.Xmin, s.Xmax, strings.Join(running, ","))
}

// MarshalText returns the text of a pg_snapshot.
func (s Snapshot) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads the text of a pg_snapshot.
func (s *Snapshot) UnmarshalText(text []byte) error {
	var xids []uint64
	for field := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == ':' || r == ',' }) {
		xid, err := strconv.ParseUint(field, 10, 64)
		if err != nil {
			return err
		}
		xids = append(xids, xid)
	}
	if len(xids) < 2 {
		return fmt.Errorf("%q is not a snapshot", text)
	}
	*s = Snapshot{Xmin: xids[0], Xmax: xids[1], Running: xids[2:]}
	return nil
}
