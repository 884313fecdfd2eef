package delivery_test

import (
	"context"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/sinktest"
)

func TestSinksAndReplaysThatShareADestinationAreNoRepeats(t *testing.T) {
	r := inMode(t, event.Xmin)
	nats, kafka, hook := sinktest.NewNATS(t), sinktest.NewKafka(t), sinktest.NewWebhook(t)
	require.NoError(t, nats.Manage(func(ctx context.Context, jet jetstream.JetStream) error {
		_, err := jet.CreateStream(ctx, jetstream.StreamConfig{Name: "cdc", Subjects: []string{"cdc.>"}})
		return err
	}))
	for _, name := range []string{"one", "two"} {
		r.Flags = append(r.Flags, "--sink", nats.URL("cdc."+name), "--sink", "kafka-"+name+"="+kafka.URL("cdc"), "--sink", "hook-"+name+"="+hook.URL)
	}
	events := r.Seed(twoTables)
	for _, sink := range []string{nats.URL("cdc.one"), nats.URL("cdc.one"), kafka.URL("cdc"), "hook-one=" + hook.URL} {
		r.Must("replay", "--from", "1", "--sink", sink)
	}

	messages, err := nats.Read("cdc")
	require.NoError(t, err)
	bySubject := map[string]int{}
	for _, message := range messages {
		bySubject[message.Subject()]++
		require.Equal(t, parse(t, [][]byte{message.Data()})[0].ID, message.Headers().Get("Pgwake-Id"))
	}
	require.Equal(t, map[string]int{"cdc.one": 3 * len(events), "cdc.two": len(events)}, bySubject)

	records, err := kafka.Read("cdc")
	require.NoError(t, err)
	senders := map[string]bool{}
	for _, record := range records {
		senders[record.Headers[3]] = true
	}
	require.Len(t, senders, 3)

	requests := map[string]bool{}
	for _, request := range hook.Accepted() {
		requests[request.Header.Get("Webhook-Id")] = true
	}
	require.Len(t, requests, len(hook.Accepted()))
}
