package logical

import (
	"errors"
	"math"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/modes"
)

// decoder reads an output plugin's messages.
type decoder interface {
	// options are the plugin's options, as names and values.
	options() [][2]string
	// frame says what kind of message data is. It takes note of layouts.
	frame(data []byte) (frame, error)
	// pass hands on the change in the message that frame last saw.
	pass(data []byte, origin event.Origin, to modes.Receiver) error
}

type frameKind uint8

const (
	otherFrame frameKind = iota
	beginFrame
	changeFrame
	commitFrame
)

type frame struct {
	kind frameKind
	// lsn is where the commit record starts for a begin, and ends for a commit.
	lsn  uint64
	xid  uint32
	time int64
}

// errStop ends a read before the message in hand.
var errStop = errors.New("past the cut")

// reading sorts the decoded transactions of one Read: those already in the
// log, those to pass on, and those that the cut does not see.
type reading struct {
	cut modes.Cut
	at  *modes.Position
	to  modes.Receiver

	open   bool
	origin event.Origin
	// seen counts the open transaction's changes, of which skip are not passed on.
	seen, skip uint64
	// deferring says that the open transaction is put off, and deferred that one was.
	deferring, deferred bool
}

const all = math.MaxUint64

func (r *reading) handle(d decoder, data []byte) error {
	f, err := d.frame(data)
	if err != nil {
		return err
	}
	switch f.kind {
	case beginFrame:
		return r.begin(f)
	case changeFrame:
		if r.seen++; r.seen <= r.skip {
			return nil
		}
		if err := d.pass(data, r.origin, r.to); err != nil {
			return err
		}
		r.at.Done = [2]uint64{r.origin.LSN, r.seen}
		return r.to.Progress(true)
	case commitFrame:
		r.open = false
		if r.reach(f.lsn); r.skip == all {
			return nil
		}
		return r.to.Progress(false)
	}
	return nil
}

func (r *reading) begin(f frame) error {
	xid := r.cut.Snapshot.Widen(f.xid)
	r.reach(f.lsn)
	if f.lsn >= r.cut.LSN {
		return errStop
	}
	r.origin, r.seen, r.skip, r.deferring = event.Origin{TxID: xid, LSN: f.lsn, Time: f.time}, 0, 0, false
	switch {
	case f.lsn < r.at.LSN || r.at.Snapshot.Sees(xid):
		r.skip = all
	case !r.cut.Snapshot.Sees(xid) && !r.cut.Exact:
		return errStop
	case !r.cut.Snapshot.Sees(xid):
		// The position stays before this transaction, so from here on it takes
		// the cut to say what is in the log.
		r.skip, r.deferring, r.deferred, r.at.Goal = all, true, true, &r.cut
	case f.lsn < r.at.Done[0] && r.at.Goal != nil:
		r.skip = all
	case f.lsn == r.at.Done[0]:
		r.skip = r.at.Done[1]
	}
	r.open = true
	return nil
}

// behind is the WAL between the position and the cut.
func (r *reading) behind() uint64 { return r.cut.LSN - min(r.cut.LSN, r.at.LSN) }

// reach notes that every commit before lsn has been handled.
func (r *reading) reach(lsn uint64) {
	if !r.open && !r.deferred {
		r.at.LSN = max(r.at.LSN, lsn)
	}
}
