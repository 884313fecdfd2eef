package rig

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
)

// Events are events in the order of the file.
type Events []event.Event

// Brief gives a line for each event but schema events: "insert t 1", with the
// key's values, or without a key the row's.
func (events Events) Brief() (lines []string) {
	for _, e := range events {
		if e.Op != event.Schema {
			lines = append(lines, strings.TrimSpace(e.Op.String()+" "+e.Table+" "+plain(identity(e))))
		}
	}
	return lines
}

// Of returns the events with one of these operations.
func (events Events) Of(ops ...event.Op) Events {
	return slices.DeleteFunc(slices.Clone(events), func(e event.Event) bool { return !slices.Contains(ops, e.Op) })
}

func identity(e event.Event) event.Values {
	switch {
	case e.Key != nil:
		return e.Key
	case e.Op == event.Delete:
		return e.Before
	}
	return e.After
}

// plain joins values in the order of their names, without quotes.
func plain(values event.Values) string {
	var texts []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		texts = append(texts, strings.Trim(string(values[name]), `"`))
	}
	return strings.Join(texts, ",")
}

// JSON returns values as an object, in the order of their names.
func JSON(values event.Values) string {
	text, _ := json.Marshal(values) // they were read from JSON
	return string(text)
}

var schema = sync.OnceValue(func() *jsonschema.Schema {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(event.JSONSchema))
	compiler := jsonschema.NewCompiler()
	if err != nil || compiler.AddResource("event.json", document) != nil {
		panic("the event's JSON Schema does not load")
	}
	return compiler.MustCompile("event.json")
})

// validated is how many events of each read are checked against the JSON Schema, which is slow.
const validated = 200

// NewEvents returns the whole lines that the file has gained. It holds them to
// the JSON Schema and to the rules of order, and applies them to Replayed.
func (r *Rig) NewEvents() Events {
	r.T.Helper()
	events, err := r.ReadEvents()
	require.NoError(r.T, err)
	return events
}

// ReadEvents is NewEvents for a caller that reports failures itself.
func (r *Rig) ReadEvents() (events Events, err error) {
	file, err := os.Open(r.File())
	if os.IsNotExist(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.NewSectionReader(file, r.offset, 1<<40))
	if err != nil {
		return nil, err
	}
	text = text[:bytes.LastIndexByte(text, '\n')+1]
	r.offset += int64(len(text))
	for line := range bytes.Lines(text) {
		var e event.Event
		err := json.Unmarshal(line, &e)
		if err == nil && len(events) < validated {
			err = validate(line)
		}
		if err == nil {
			err = r.apply(e)
		}
		if err != nil {
			return nil, fmt.Errorf("%w: %s", err, line)
		}
		events = append(events, e)
	}
	return events, nil
}

func validate(line []byte) error {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(line))
	if err != nil {
		return err
	}
	return schema().Validate(document)
}

// AwaitEvents waits for a running stream to give at least n new events other
// than schema events, and returns all the new ones.
func (r *Rig) AwaitEvents(n int) (events Events) {
	r.T.Helper()
	Until(r.T, "events", func() bool {
		events = append(events, r.NewEvents()...)
		return len(events)-len(events.Of(event.Schema)) >= n
	})
	return events
}
