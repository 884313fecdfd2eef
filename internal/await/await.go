// Package await has the ways in which pgwake's goroutines wait and wake.
package await

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Signal wakes the receiver of a channel with room for one, and never blocks.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Pause waits for d, and reports whether ctx lasted.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Backoff returns jittered pauses that grow from first to longest.
func Backoff(first, longest time.Duration) *backoff.ExponentialBackOff {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = first, longest
	return pauses
}
