// Package sinktest starts destinations for sinks on loopback, and makes events
// to send to them.
//
// Each Launch function reports failure as an error, for programs such as the
// benchmark. The matching New function fails a test instead, and cleans up
// after it.
//
// NATS is the real nats-server. Kafka is franz-go's kfake, which speaks the
// protocol in this process, and is read back with kcat as an independent client.
package sinktest
