package verify

import (
	"context"
	"fmt"
	"maps"
	"slices"
)

const (
	// rounds is the most catch-ups that a set of suspects is given.
	rounds = 5
	// absentRounds is how many rounds in a row a replica's surplus must stay unchanged.
	absentRounds = 3
)

// suspect is an id that differed when it was last read.
type suspect struct {
	source, replica tally
	// unchanged counts the rounds for which neither side has changed.
	unchanged int
}

func (s suspect) confirmed() bool {
	if s.replica.rows > s.source.rows {
		return s.unchanged >= absentRounds
	}
	return s.unchanged >= 1
}

// readInOrder reads the replica and then the source, so that whatever the replica
// shows is older than what the source does.
func (c *comparison) readInOrder(ctx context.Context, rows selection) (source, replica map[int64]tally, err error) {
	replica, err = c.replica.tallies(ctx, rows, wholeID)
	if err == nil {
		source, err = c.source.tallies(ctx, rows, wholeID)
	}
	return source, replica, err
}

// examine compares the selected rows one by one, and reports those that differ.
func (c *comparison) examine(ctx context.Context, rows selection) error {
	source, replica, err := c.readInOrder(ctx, rows)
	if err != nil {
		return err
	}
	suspects, confirmed := map[int64]suspect{}, map[int64]suspect{}
	for _, id := range differing(source, replica) {
		suspects[id.number] = suspect{source: source[id.number], replica: replica[id.number]}
	}
	for round := 0; round < rounds && len(suspects) > 0; round++ {
		if err := c.catchUp(ctx); err != nil {
			return fmt.Errorf("bringing the replica up to date: %w", err)
		}
		source, replica, err := c.readInOrder(ctx, selection{wholeID, slices.Collect(maps.Keys(suspects))})
		if err != nil {
			return err
		}
		for id, was := range suspects {
			now := suspect{source: source[id], replica: replica[id]}
			if now.source == was.source && now.replica == was.replica {
				now.unchanged = was.unchanged + 1
			}
			switch {
			case now.replica.content == now.source.content, now.replica.content == was.source.content:
				delete(suspects, id) // It was only behind.
			case now.confirmed():
				confirmed[id] = now
				delete(suspects, id)
			default:
				suspects[id] = now
			}
		}
	}
	c.report.Changing += int64(len(suspects))
	return c.record(ctx, confirmed)
}

// record counts confirmed differences, and looks up their keys.
func (c *comparison) record(ctx context.Context, confirmed map[int64]suspect) error {
	kinds := map[int64]Kind{}
	idsAt := map[*side][]int64{}
	for id, row := range confirmed {
		kind, holder := Different, c.source
		switch surplus := row.replica.rows - row.source.rows; {
		case surplus < 0:
			kind = Missing
			c.report.Missing -= surplus
		case surplus > 0:
			kind, holder = Extra, c.replica
			c.report.Extra += surplus
		default:
			c.report.Different++
		}
		if c.keyed() && len(c.named)+len(kinds) < MaxKeys {
			kinds[id] = kind
			idsAt[holder] = append(idsAt[holder], id)
		}
	}
	for holder, ids := range idsAt {
		keys, err := holder.keys(ctx, ids)
		if err != nil {
			return err
		}
		for id, key := range keys {
			c.named = append(c.named, difference{key, kinds[id]})
		}
	}
	return nil
}
