package changelog

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/pgwake/pgwake/status"
)

const (
	gapsDocument = "gaps"
	gapsKept     = 100
)

// gapList is the stream's record of gaps. Readers share Latest, so it is
// replaced and never changed.
type gapList struct {
	Latest []status.Gap `json:"latest"`
	Count  int          `json:"count"`
}

// GapError stops a stream at a gap, where it would have sent the differences.
type GapError struct {
	// Table is empty if the gap concerns all tables.
	Table, Cause string
}

func (e *GapError) Error() string {
	cause := e.Cause
	if e.Table != "" {
		cause = e.Table + ": " + cause
	}
	return fmt.Sprintf("stopping at a gap (Options.FailOnGap): %s; start with Options.FailOnGap off to send the differences and go on", cause)
}

// OpenGap records that versions of a table's rows, or with "" of any table's,
// may be missing from the log. The first commit at which no such table reports
// an open gap closes it.
func (w *Writer) OpenGap(table, cause string) error {
	if w.config.FailOnGap {
		return &GapError{Table: table, Cause: cause}
	}
	gap := status.Gap{Cause: cause, Table: table, From: w.State.CurrentAt}
	w.config.Log.Warn("gap: healing by sending differences; versions in between may be missing",
		zap.String("cause", cause), zap.String("table", cmp.Or(table, "all")), zap.Time("from", gap.From))
	kept := w.gaps.Latest[max(0, len(w.gaps.Latest)-gapsKept+1):]
	w.gaps.Latest = append(slices.Clip(kept), gap)
	w.gaps.Count++
	Stage(w, gapsDocument, &w.gaps)
	return nil
}

// Arrears says what the log lacks of one table. The zero value is nothing.
type Arrears struct {
	// OpenGap is the table's name while a gap waits for its next poll.
	OpenGap string
	// Changes says that a poll is about to log its part in transactions that the
	// feed has given. Until then, a replica must not commit those.
	Changes bool
}

// SetArrears must be called whenever a table's Arrears change.
func (w *Writer) SetArrears(table uint32, arrears Arrears) {
	if arrears == (Arrears{}) {
		delete(w.arrears, table)
	} else {
		w.arrears[table] = arrears
	}
}

func (w *Writer) anyArrears(test func(Arrears) bool) bool {
	for _, arrears := range w.arrears {
		if test(arrears) {
			return true
		}
	}
	return false
}

func (w *Writer) closeHealedGaps() {
	for i, gap := range w.gaps.Latest {
		waits := func(a Arrears) bool { return a.OpenGap != "" && (gap.Table == "" || gap.Table == a.OpenGap) }
		if !gap.To.IsZero() || w.anyArrears(waits) {
			continue
		}
		gap.To = time.Now()
		w.gaps.Latest = slices.Clone(w.gaps.Latest)
		w.gaps.Latest[i] = gap
		Stage(w, gapsDocument, &w.gaps)
		w.config.Log.Info("gap healed", zap.String("table", cmp.Or(gap.Table, "all")), zap.Time("from", gap.From), zap.Time("to", gap.To))
	}
}
