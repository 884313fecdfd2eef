package reconcile

import "errors"

// ErrMisfit says that a row did not fit its columns' types. The server prints an
// enum or a composite as the type now is, not as the poll's snapshot has it.
var ErrMisfit = errors.New("a value does not fit its type, which was altered while the table was read")

// ErrUnknownRows says that the table has rows that were neither known nor read.
var ErrUnknownRows = errors.New("the row index does not account for the table's rows")

// TableError says that one table cannot be read. The others are not held up by it.
type TableError struct {
	// Table is its schema and name, which Err's text has too.
	Table string
	Err   error
}

func (e *TableError) Error() string { return e.Err.Error() }
func (e *TableError) Unwrap() error { return e.Err }
