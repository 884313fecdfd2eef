package engine

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"pgwake/internal/catalog"
	"pgwake/internal/track"
)

// selectionDocument is the name under which the store has the catalog.Memory.
const selectionDocument = "selection"

// selection returns the choice of tables, columns and rows that this process was
// given, or else the stored one.
func (s *Stream) selection() catalog.Selection {
	if given := s.options.Selection; given != nil {
		return *given
	}
	return s.memory.Selection
}

// admitSelection refuses a selection that would send what the last one withheld.
// Until it has passed, nothing is captured and the stored one stands.
func (c *session) admitSelection() error {
	was, now := c.memory.Selection, c.selection()
	c.Reselected = c.Reselected || c.ID == "" || !slices.Equal(was.Tables, now.Tables) || !slices.Equal(was.ExcludeTables, now.ExcludeTables)
	next, err := c.resolve()
	if err == nil && !c.options.AcceptWider {
		err = c.memory.CheckNarrow(c.catalog, next)
	}
	if err != nil {
		return fatal{err}
	}
	return nil
}

func (c *session) resolve() (*catalog.Resolution, error) {
	next, err := c.selection().Resolve(c.Identity, c.catalog, c.memory)
	if err != nil {
		return nil, err
	}
	next.Memory.MaskKey = ""
	if len(next.Memory.Selection.Hash) > 0 {
		if c.options.MaskKey == "" {
			return nil, errors.New("--hash needs a key; set PGWAKE_MASK_KEY to a long random secret, the same at every start")
		}
		next.Memory.MaskKey = track.Fingerprint(c.options.MaskKey)
	}
	return next, nil
}

// choose applies the selection to the catalog, and remembers how.
func (c *session) choose() ([]catalog.Choice, error) {
	next, err := c.resolve()
	if err != nil {
		return nil, fatal{err}
	}
	for _, target := range c.options.Sinks {
		for _, pattern := range target.Patterns {
			if err := next.Memory.Expect("sink "+target.ID+": "+pattern, pattern, next.Choices); err != nil {
				return nil, fatal{fmt.Errorf("among the captured tables, %w", err)}
			}
		}
	}
	for _, notice := range next.Notices {
		c.options.Log.Warn(notice)
	}
	if !reflect.DeepEqual(c.memory, next.Memory) {
		c.memory, c.memoryChanged = next.Memory, true
	}
	return next.Choices, nil
}
