package kafka

import (
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// gate keeps the client from acting on an answer to a produce request until
// all of a send's records are in their partitions' buffers. For a topic that is
// new to it, the client puts them there in the background, while it is sending.
type gate struct {
	opened *sync.Cond
	// awaited counts the records that are not yet buffered.
	awaited int
}

var (
	_ kgo.HookBrokerRead               = (*gate)(nil)
	_ kgo.HookProduceRecordPartitioned = (*gate)(nil)
)

// await closes the gate until so many records are buffered. Zero opens it.
func (g *gate) await(records int) {
	g.opened.L.Lock()
	defer g.opened.L.Unlock()
	g.awaited = records
	g.opened.Broadcast()
}

// OnProduceRecordPartitioned is called by the client as it buffers a record.
func (g *gate) OnProduceRecordPartitioned(*kgo.Record, int32) {
	g.opened.L.Lock()
	defer g.opened.L.Unlock()
	g.awaited--
	if g.awaited == 0 {
		g.opened.Broadcast()
	}
}

// OnBrokerRead is called by the client between reading an answer and handling it.
func (g *gate) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	g.opened.L.Lock()
	defer g.opened.L.Unlock()
	for key == kmsg.Produce.Int16() && g.awaited > 0 {
		g.opened.Wait()
	}
}
