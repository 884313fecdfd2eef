package remote

import (
	"fmt"
	"math/rand/v2"

	"github.com/zeebo/xxh3"

	"github.com/pgwake/pgwake/sinks"
)

// Sender returns a tag that differs between a stream's sinks, and for each
// replay. A destination that drops repeats must go by it as well as by the
// event's id: only the same event from the same sender is a repeat.
func Sender(sinkID string, env sinks.Env) string {
	tag := xxh3.HashString(sinkID)
	if replaying := env.Dir == ""; replaying {
		tag = rand.Uint64()
	}
	return fmt.Sprintf("%016x", tag)
}
