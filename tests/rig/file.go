package rig

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
)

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

// NewEvents returns the whole lines that the file has gained. It checks them against
// the JSON Schema and the rules of order, and applies them to Replayed.
func (r *Rig) NewEvents() Events {
	r.T.Helper()
	events, err := r.ReadEvents()
	require.NoError(r.T, err)
	return events
}

// ReadEvents is NewEvents for a caller that reports failures itself.
func (r *Rig) ReadEvents() (events Events, err error) {
	text, err := r.newLines()
	if err != nil {
		return nil, err
	}
	for line := range bytes.Lines(text) {
		var e event.Event
		err := json.Unmarshal(line, &e)
		if err == nil && len(events) < validated {
			err = validate(line)
		}
		if err == nil {
			err = r.consumer.apply(e)
		}
		if err != nil {
			return nil, fmt.Errorf("%w: %s", err, line)
		}
		events = append(events, e)
	}
	return events, nil
}

// newLines returns what the file has gained, less a last line that is still being written.
func (r *Rig) newLines() ([]byte, error) {
	file, err := os.Open(r.File())
	if os.IsNotExist(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if _, err := file.Seek(r.offset, io.SeekStart); err != nil {
		return nil, err
	}
	text, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	text = text[:bytes.LastIndexByte(text, '\n')+1]
	r.offset += int64(len(text))
	return text, nil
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

// RequireInSync reads the file's new events, and requires that replaying it
// gives these tables of schema public. It suits the types that to_json prints as
// events do: not numeric, bytea or timestamptz.
func (r *Rig) RequireInSync(tables ...string) {
	r.T.Helper()
	r.NewEvents()
	for _, name := range tables {
		var want []string
		for _, text := range r.Strings(`select to_json(t.*)::text from "` + name + `" t`) {
			var row event.Values
			require.NoError(r.T, json.Unmarshal([]byte(text), &row))
			want = append(want, JSON(row))
		}
		slices.Sort(want)
		got := r.Replayed("public." + name)
		for i := range min(len(want), len(got)) { // a diff of whole tables would be unreadable
			if want[i] != got[i] {
				require.Equal(r.T, want[i], got[i], "the first differing row of %s", name)
			}
		}
		require.Len(r.T, got, len(want), name)
	}
}
