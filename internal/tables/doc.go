// Package tables keeps what a stream knows of each table: its definition, and
// how it is being captured.
//
// table.go has the life of a Table. A Set has them all, and Revise brings it into
// line with the catalog. What a change of definition asks of a table is decided in
// classify.go, from the two definitions alone, so no event trigger is needed.
//
// Nothing here talks to the source.
package tables
