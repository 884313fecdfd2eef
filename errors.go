package pgwake

import (
	"errors"
	"fmt"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/changelog"
	"github.com/pgwake/pgwake/internal/capture"
	"github.com/pgwake/pgwake/reconcile"
)

// Test for these with [errors.Is]. The messages that wrap them give the cause and the fix.
var (
	// ErrClosed says that [Stream.Close] was called.
	ErrClosed = errors.New("the stream is closed")
	// ErrNoStream says that the state folder has no stream yet, which only a sync or a run starts.
	ErrNoStream = capture.ErrNoStream
	// ErrOtherSource says that Options.Source is not the stream's database. See Options.AcceptNewSource.
	ErrOtherSource = capture.ErrOtherSource
	// ErrStateLost says that the source has a stream of this name, and the state folder has not. See Options.Reset.
	ErrStateLost = capture.ErrStateLost
	// ErrModeImpossible says that the source does not allow the mode that was asked for.
	// The error also wraps a *detect.Blocker.
	ErrModeImpossible = capture.ErrModeImpossible
	// ErrIncomplete says that some table or sink was left behind. The next sync or run tries it again.
	ErrIncomplete = capture.ErrIncomplete
	// ErrTemporary says that a sync failed in a way that may pass, as when the source is away.
	ErrTemporary = capture.ErrTemporary
)

// Find these with [errors.AsType].
type (
	// GapError stops a stream that has Options.FailOnGap.
	GapError = changelog.GapError
	// TableError says that one table cannot be read.
	TableError = reconcile.TableError
	// WiderError refuses a selection that would send what the last one withheld. See Options.AcceptWider.
	WiderError = catalog.WiderError
)

// InUseError says that another Stream, in this process or another, has the state folder.
type InUseError struct{ Dir, Holder string }

func (e *InUseError) Error() string {
	return fmt.Sprintf("the stream in %s is in use by %s; stop that first, or use another Options.StateDir and Options.Name", e.Dir, e.Holder)
}
