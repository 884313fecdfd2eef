package pgtest

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Proxy relays TCP connections on loopback, and breaks them on request.
type Proxy struct {
	listener       net.Listener
	latency        atomic.Int64
	cutAfter       atomic.Pointer[[]byte]
	sent, received atomic.Int64

	mu     sync.Mutex
	target string
	links  map[*link]struct{}
}

// link is one client's connection, and the one to the server that stands for it.
type link struct {
	client, server net.Conn
	silent         atomic.Bool
}

func (l *link) close() {
	_ = l.client.Close()
	_ = l.server.Close()
}

// NewProxy starts a proxy to target, a host:port, until the test ends.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	p, err := LaunchProxy(target)
	require.NoError(t, err)
	t.Cleanup(p.Close)
	return p
}

// LaunchProxy is NewProxy outside a test.
func LaunchProxy(target string) (*Proxy, error) {
	listener, err := net.Listen("tcp", loopback(0))
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: listener, target: target, links: map[*link]struct{}{}}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.open(client)
		}
	}()
	return p, nil
}

// Addr returns the proxy's host:port, for DB.Via.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Close cuts every connection and stops listening.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.Retarget("")
}

// Cut closes every open connection. New ones work.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.close()
	}
	clear(p.links)
}

// CutAfter loses a reply: the next request that holds text reaches the server,
// but its client is cut off. The connection must not use TLS.
func (p *Proxy) CutAfter(text string) { p.cutAfter.Store(new([]byte(text))) }

// Silence makes every open connection drop all it is given, a close included,
// until Cut. New ones work.
func (p *Proxy) Silence() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.silent.Store(true)
	}
}

// Retarget cuts every connection and sends new ones to target. An empty target
// is an outage: they are closed at once.
func (p *Proxy) Retarget(target string) {
	p.mu.Lock()
	p.target = target
	p.mu.Unlock()
	p.Cut()
}

// SetLatency adds roundTrip to every exchange, without limiting the bandwidth.
func (p *Proxy) SetLatency(roundTrip time.Duration) { p.latency.Store(int64(roundTrip / 2)) }

// Bytes returns how much clients have sent and received so far.
func (p *Proxy) Bytes() (sent, received int64) { return p.sent.Load(), p.received.Load() }

func (p *Proxy) open(client net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		_ = client.Close()
		return
	}
	l := &link{client: client, server: server}
	p.links[l] = struct{}{}
	go p.relay(l, client, server, &p.sent)
	go p.relay(l, server, client, &p.received)
}

// takeCut reports whether a request is the one that CutAfter waits for, which only one can be.
func (p *Proxy) takeCut(request []byte) bool {
	text := p.cutAfter.Load()
	return text != nil && bytes.Contains(request, *text) && p.cutAfter.CompareAndSwap(text, nil)
}

// relay copies one direction. Reading runs ahead of writing, so that delays overlap.
func (p *Proxy) relay(l *link, from, to net.Conn, count *atomic.Int64) {
	type packet struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan packet, 256)
	go func() {
		defer close(inFlight)
		buffer := make([]byte, 64<<10)
		for {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			if from == l.client && p.takeCut(buffer[:n]) {
				_ = l.client.Close()
			}
			inFlight <- packet{bytes.Clone(buffer[:n]), time.Now().Add(time.Duration(p.latency.Load()))}
		}
	}()
	for packet := range inFlight {
		time.Sleep(time.Until(packet.due))
		if !l.silent.Load() {
			count.Add(int64(len(packet.data)))
			_, _ = to.Write(packet.data) // the opposite relay notices a closed peer
		}
	}
	if !l.silent.Load() {
		l.close()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.links, l)
	}
}
