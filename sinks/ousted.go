package sinks

import "errors"

// ErrOusted marks the one refusal that a running stream must not try again:
// another has taken the destination, and the two would take it from each other in turn.
var ErrOusted = errors.New("another pgwake has taken over this destination under the same Options.Name")
