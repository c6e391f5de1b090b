package listen

import (
	"net"
	"net/netip"
	"runtime"
	"sync/atomic"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/rawsocket"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/serve"
)

// conn is an accepted connection, beneath any TLS.
type conn struct {
	// Conn is the socket, or nil if quic is not.
	net.Conn
	quic        *quicSocket
	set         *connSet
	port        *tcpPort
	info        exchange.Conn
	socket      rawsocket.Conn
	multiplexed bool
	// unread was taken from Conn to look at, and is read again first.
	unread []byte
	// used is set by the first request, or when the connection becomes a stream.
	used atomic.Bool
	// busy counts the requests in flight, or the stream. idleSince is when it last fell to zero.
	busy      atomic.Int32
	idleSince atomic.Int64
	// source is info.Peer, for other goroutines, once it is final.
	source atomic.Pointer[netip.Addr]
}

var _ serve.Client = (*conn)(nil)

func (c *conn) Info() *exchange.Conn { return &c.info }

func (c *conn) Socket() *rawsocket.Conn { return &c.socket }

// Begin marks the start of a request or stream, and End its end.
func (c *conn) Begin() {
	c.used.Store(true)
	if c.busy.Add(1) == 1 && c.set.memoryLimit > 0 {
		c.set.busy.Add(1)
	}
}

func (c *conn) End() {
	if c.busy.Add(-1) == 0 && c.set.memoryLimit > 0 {
		c.idleSince.Store(now())
		c.set.busy.Add(-1)
	}
}

func (c *conn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.socket.Read(p)
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	if len(c.unread) == 0 {
		c.unread = nil
	}
	return n, nil
}

func (c *conn) Multiplex() { c.multiplexed = true }

// shortWrite is a little over what net/http gathers of HTTP/2's frames before it must write.
const shortWrite = 5 << 10

func (c *conn) Write(p []byte) (int, error) {
	if c.multiplexed && len(p) < shortWrite {
		// Other streams queue their frames meanwhile, and then share one write.
		runtime.Gosched()
	}
	return c.socket.Write(p)
}

func (c *conn) CloseWrite() error { return exchange.CloseWrite(c.Conn) }

func (c *conn) Close() error {
	c.set.remove(c)
	return c.closeSocket()
}

func (c *conn) closeSocket() error {
	if c.quic != nil {
		return c.quic.close()
	}
	return c.Conn.Close()
}

func addressOf(address net.Addr) netip.Addr {
	if known, ok := address.(interface{ AddrPort() netip.AddrPort }); ok {
		return known.AddrPort().Addr().Unmap().WithZone("")
	}
	return netip.Addr{}
}
