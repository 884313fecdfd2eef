package nats_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/tests/sinktest"
)

func stored(t *testing.T, server *sinktest.NATS) []sinktest.Event {
	messages, err := server.Read("cdc")
	require.NoError(t, err)
	var values [][]byte
	for _, message := range messages {
		values = append(values, message.Data())
	}
	return sinktest.Parse(t, values)
}

func setStream(t *testing.T, server *sinktest.NATS, config jetstream.StreamConfig) {
	config.Name, config.Subjects = "cdc", []string{"cdc.>"}
	require.NoError(t, server.Manage(func(ctx context.Context, jet jetstream.JetStream) error {
		_, err := jet.CreateOrUpdateStream(ctx, config)
		return err
	}))
}

func TestFirstUseMakesAStreamThatDropsRepeats(t *testing.T) {
	server := sinktest.NewNATS(t)
	var h sinktest.History
	h.Add(event.Insert, sinktest.Table(1, "a.> *\r\n"), 1, "x")
	for _, subject := range []string{"cdc.{table}#create=false", "{schema}.{table}"} {
		_, err := sinktest.Deliver(server.URL(subject), h.All())
		require.ErrorContains(t, err, "nats stream add")
	}
	for range 2 {
		sinktest.MustDeliver(t, server.URL("cdc.{schema}.{table}"), h.All())
	}
	messages, err := server.Read("cdc")
	require.NoError(t, err)
	require.Len(t, messages, 1)
	require.Equal(t, "cdc.public.a-2E-3E-20-2A-0D-0A", messages[0].Subject())
	require.Equal(t, "teststrm-1", messages[0].Headers().Get("Pgwake-Id"))
}

// bigInTheMiddle has a large event followed by a small one of the same row.
func bigInTheMiddle(size int) *sinktest.History {
	h, table := &sinktest.History{}, sinktest.Table(1, "a")
	h.Add(event.Insert, table, 1, "first")
	h.Add(event.Insert, table, 2, strings.Repeat("x", size))
	h.Add(event.Insert, table, 3, "another row")
	h.Add(event.Snapshot, table, 2, "must not overtake")
	return h
}

func TestOrderSurvivesAFailureMidBatch(t *testing.T) {
	server, h := sinktest.NewNATS(t), bigInTheMiddle(20_000)
	setStream(t, server, jetstream.StreamConfig{MaxBytes: 10_000, Discard: jetstream.DiscardNew})
	held, err := sinktest.Deliver(server.URL("cdc.x"), h.All())
	require.ErrorContains(t, err, "maximum bytes")
	require.EqualValues(t, 1, held)

	setStream(t, server, jetstream.StreamConfig{})
	sinktest.MustDeliver(t, server.URL("cdc.x"), h.Batch(held, h.End()))
	events := stored(t, server)
	require.Len(t, events, 4)
	require.Equal(t, h.Rows, sinktest.Replay(t, events))
}

func TestTooLargeNamesTheEvent(t *testing.T) {
	for limit, size := range map[string]int{"max_payload": 2 << 20, "max_msg_size": 20_000} {
		server := sinktest.NewNATS(t)
		setStream(t, server, jetstream.StreamConfig{MaxMsgSize: 10_000})
		held, err := sinktest.Deliver(server.URL("cdc.x"), bigInTheMiddle(size).All())
		require.EqualValues(t, 1, held)
		require.ErrorAs(t, err, new(*sinks.RefusedError))
		require.ErrorContains(t, err, `event teststrm-2 (insert of public.a)`)
		require.ErrorContains(t, err, limit)
		require.NotContains(t, sinktest.Seqs(stored(t, server)), uint64(4))
	}
}

func TestCredentials(t *testing.T) {
	certificate, batch := sinktest.Certificate(t), sinktest.RandomHistory(1, 5).All()
	server := sinktest.NewNATS(t, "--auth", "hunter2", "--tls", "--tlscert", certificate, "--tlskey", certificate)
	sinktest.MustDeliver(t, "nats://hunter2@"+server.Addr+"/cdc#tls-ca="+certificate, batch)
	_, err := sinktest.Deliver(server.URL("cdc#token=hunter3&tls-ca="+certificate), batch)
	require.ErrorAs(t, err, new(*sinks.RefusedError))
	require.NotContains(t, err.Error(), "hunter3")

	config := filepath.Join(t.TempDir(), "nats.conf")
	require.NoError(t, os.WriteFile(config, []byte(
		`authorization { users = [{user: ada, password: hunter2, permissions: {publish: {deny: "closed"}}}] }`), 0o600))
	address := "nats://ada:hunter2@" + sinktest.NewNATS(t, "--config", config).Addr
	sinktest.MustDeliver(t, address+"/open", batch)
	_, err = sinktest.Deliver(address+"/closed", batch)
	require.ErrorAs(t, err, new(*sinks.RefusedError))
	require.ErrorContains(t, err, "let the user publish to closed")
}
