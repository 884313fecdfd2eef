package faults_test

import (
	"testing"

	"github.com/pgwake/pgwake/event"
)

func TestMigrateOutlastsALostConnection(t *testing.T) {
	r := alone(t, event.Xmin)
	proxy := throughProxy(r)
	r.Seed(table)
	stream := follow(r, "--interval", "1h")
	proxy.Cut() // unnoticed, as the stream is idle
	r.Must("migrate", "--to", "trigger")
	stream.Stop()
	requireSound(r, event.Trigger)
}
