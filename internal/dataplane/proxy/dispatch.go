package proxy

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"time"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

// helloWait is how long a port with both named and unnamed streams waits for a
// ClientHello, since the unnamed one's protocol may have the server speak first.
const helloWait = 2 * time.Second

// dispatch decides whether a connection is HTTP or a stream.
func (p *Proxy) dispatch(ctx context.Context, c *client) error {
	if c.door.isFixed() {
		if c.door.secure && (p.table.HasNamedStreams(routing.Public) || p.table.Stream(routing.Public, "") != nil) {
			c.peekServerName()
			if stream := p.table.Stream(routing.Public, c.sni); stream != nil && p.table.Host(c.sni).Closed == "" {
				return p.serveStream(ctx, c, nil, stream)
			}
		}
		return p.handToServer(c, c.door.secure)
	}

	protocol := routing.ListenerProtocol(c.door.protocol.Load())
	if protocol == routing.ListenHTTP || protocol == routing.ListenHTTPS {
		return p.handToServer(c, protocol == routing.ListenHTTPS)
	}
	if protocol == routing.ListenTLS && !c.peekServerName() {
		return errors.New("the connection does not start with a TLS handshake")
	}
	listener := p.table.Listener(c.door.port, c.sni)
	switch {
	case listener == nil:
		return errNoListener
	case listener.Protocol == routing.ListenHTTPS:
		return p.handToServer(c, true)
	case protocol == routing.ListenTCP && p.table.HasNamedStreams(listener.Scope):
		if p.table.Stream(listener.Scope, "") != nil {
			_ = c.SetReadDeadline(time.Now().Add(min(helloWait, p.opts.ClientHeaderTimeout)))
		}
		c.peekServerName()
	}
	return p.serveStream(ctx, c, listener, p.table.Stream(listener.Scope, c.sni))
}

var errPeeked = errors.New("only the ClientHello was wanted")

// peekServerName has crypto/tls parse a ClientHello, and puts back what it
// read. It reports whether there was one.
func (c *client) peekServerName() (found bool) {
	var first [1]byte
	if _, err := io.ReadFull(c, first[:]); err != nil {
		return false
	}
	c.unread = append(first[:], c.unread...)
	const handshakeRecord = 0x16
	if first[0] != handshakeRecord {
		return false
	}
	tap := &tappedConn{Conn: c}
	_ = tls.Server(tap, &tls.Config{MinVersion: tls.VersionTLS12, GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		c.sni, _ = routing.SplitHost(hello.ServerName)
		found = true
		return nil, errPeeked
	}}).HandshakeContext(context.Background())
	c.unread = append(tap.read.Bytes(), c.unread...)
	return found
}

// tappedConn records what is read, and sends nothing.
type tappedConn struct {
	net.Conn
	read bytes.Buffer
}

func (t *tappedConn) Read(p []byte) (int, error) {
	n, err := t.Conn.Read(p)
	t.read.Write(p[:n])
	return n, err
}

func (*tappedConn) Write([]byte) (int, error) { return 0, errPeeked }
