// Package delivery carries the log to the sinks, each at its own pace, and
// trims what they all have.
//
// A sink that is new, or has fallen behind what the log keeps, starts again at
// the log's end and is seeded: table by table, the stream logs the current rows
// for that sink alone, and only from there on does the sink get the table's
// changes. So it never sees a change to a row that it was not given. A table that
// joins a sink's choice is seeded in the same way, by itself.
package delivery
