package capture

import (
	"errors"

	"github.com/pgwake/pgwake/changelog"
	"github.com/pgwake/pgwake/store"
)

// Package pgwake describes these. Each is a phrase of the messages that wrap it.
var (
	ErrNoStream       = errors.New("there is no stream")
	ErrOtherSource    = errors.New("not the database that this stream has been reading")
	ErrStateLost      = errors.New("its state is lost")
	ErrModeImpossible = errors.New("mode is not possible")
	ErrIncomplete     = errors.New("a table or sink was left behind")
	ErrTemporary      = errors.New("the failure may pass")
)

// marked is an error that also is one of those, without saying so.
type marked struct {
	error
	kind error
}

func (m marked) Unwrap() []error { return []error{m.error, m.kind} }

// errFatal marks a mistake that the user must mend.
var errFatal = errors.New("fatal")

func fatal(err error) error { return marked{err, errFatal} }

// final reports whether err is of a kind that no new session can mend.
func final(err error) bool {
	_, broken := errors.AsType[*store.Error](err)
	_, stoppedAtGap := errors.AsType[*changelog.GapError](err)
	return broken || stoppedAtGap || errors.Is(err, errFatal)
}

// errRefused marks a Command's own failure, which leaves the session sound.
var errRefused = errors.New("refused")

func refuse(err error) error { return marked{err, errRefused} }

// errMoved says that a table is no longer where the catalog was last seen to have it.
var errMoved = errors.New("the table was renamed or dropped")
