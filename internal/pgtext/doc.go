// Package pgtext takes apart the text that Postgres prints for records, ranges,
// arrays and times. It reads what Postgres writes, not all that Postgres would accept:
// white space is data, and NULL is spelled in capitals.
//
// The parsers do not allocate once their buffers have grown. A value borrows
// the input or, if it had escapes, the end of the caller's scratch buffer.
// Values stay valid until the caller shortens that buffer, so a value can be
// parsed in turn with the same one.
package pgtext
