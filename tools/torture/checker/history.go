package checker

import (
	"fmt"
	"slices"
	"time"
)

// Key names a row. In a table without a key, ID is the row's ver.
type Key struct {
	Table string
	ID    int64
}

// Version is a row's content. The zero Version is that of a key that is not live.
type Version struct {
	Ver int64
	// Body is the MD5 of the row's body, in hex.
	Body string
}

func (v Version) String() string {
	if v == (Version{}) {
		return "absent"
	}
	return fmt.Sprintf("ver %d (body %.6s)", v.Ver, v.Body)
}

// State is a committed version of a key.
type State struct {
	Version
	// Its commit was between Written and Ended.
	Written, Ended time.Time
	// Forked says that a failover took it back, or that it is what the key went back to.
	Forked bool `json:",omitempty"`
}

// Window is a span in which a table's changes may have been folded.
type Window struct {
	Table    string
	From, To time.Time
}

// Level is the stream's claim, made at Claimed, to have logged every commit before At.
type Level struct{ At, Claimed time.Time }

// History is what happened on the source, and what the stream admitted to.
type History struct {
	// States holds each key's, oldest first. Before the first, a key is not live.
	States  map[Key][]State
	Windows []Window
	Levels  []Level
}

// Tally counts a history's states: all of them, and those that a sink must show.
func (h *History) Tally() (all, required int) {
	for key, states := range h.States {
		for i := range states {
			if all++; !h.foldable(key.Table, states, i) {
				required++
			}
		}
	}
	return all, required
}

// foldable reports whether a sink may lack states[i].
func (h *History) foldable(table string, states []State, i int) bool {
	s := states[i]
	if s.Forked {
		return true
	}
	stood := func(l Level) bool {
		return s.Ended.Before(l.At) && (i+1 == len(states) || states[i+1].Written.After(l.Claimed))
	}
	within := func(w Window) bool { return w.Table == table && !s.Ended.Before(w.From) && !s.Written.After(w.To) }
	return slices.ContainsFunc(h.Windows, within) && !slices.ContainsFunc(h.Levels, stood)
}

// sighting is a state that an event showed.
type sighting struct {
	Version
	event string
	// wipe marks a removal that need not have happened on the source, as when a
	// table is emptied to be sent again.
	wipe bool
}

// match finds a way through a key's states that gives the sightings. States
// repeat ("absent" above all), so it keeps every place that the key may be at.
func (h *History) match(key Key, sightings []sighting) error {
	states := append([]State{{}}, h.States[key]...)
	reach := func(from []int, version Version) (to []int) {
		passable := false
		for i := from[0]; i < len(states) && (passable || i <= from[len(from)-1]); i++ {
			passable = passable || slices.Contains(from, i)
			if passable && states[i].Version == version {
				to = append(to, i)
			} else if passable && !slices.Contains(from, i) {
				passable = h.foldable(key.Table, states, i)
			}
		}
		return to
	}
	skipped := func(after int) string {
		for i := after + 1; i < len(states); i++ {
			if !h.foldable(key.Table, states, i) {
				return fmt.Sprintf("%v, written at %s, is missing", states[i].Version, states[i].Written.Format("15:04:05.000"))
			}
		}
		return "its last state is missing"
	}

	places := reach([]int{0}, Version{})
	for _, s := range sightings {
		next := reach(places, s.Version)
		if s.wipe {
			next = slices.Compact(slices.Sorted(slices.Values(append(next, places...))))
		}
		if len(next) > 0 {
			places = next
			continue
		}
		last := places[len(places)-1]
		same := func(state State) bool { return state.Version == s.Version }
		switch {
		case slices.ContainsFunc(states[last:], same):
			return fmt.Errorf("%v: %s before event %s", key, skipped(last), s.event)
		case slices.ContainsFunc(states, same):
			return fmt.Errorf("%v: event %s goes back from %v to %v", key, s.event, states[last].Version, s.Version)
		}
		return fmt.Errorf("%v: event %s has %v, which was never committed", key, s.event, s.Version)
	}
	if last := places[len(places)-1]; last < len(states)-1 {
		return fmt.Errorf("%v: %s at the end", key, skipped(last))
	}
	return nil
}
