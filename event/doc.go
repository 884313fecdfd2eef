// Package event defines pgwake's change event.
//
// Consumers work with an [Event]. A program that reads pgwake's output decodes
// each line, or each element of a webhook's array, with encoding/json. A sink in
// the same process calls [Batch.Events]. Either way, [Get], [Values.Decode] and
// [Values.Geometry] give a row's values as Go types:
//
//	id, err := event.Get[int64](e.Key, "id")
//
// [JSONSchema] describes the same event for other languages.
//
// The log holds an event as a [Record], whose rows are still the text that
// Postgres prints, and whose [Shape] names and types their columns. A sink that
// needs speed or that exact text reads records directly. Every capture mode yields
// the same text, and only a [Renderer] turns it into JSON, so the modes cannot
// differ in how they show a value.
package event
