package listen

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"golang.org/x/time/rate"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

const (
	// Beyond unprovedHandshakes a second, a client must first show that it receives at its address.
	unprovedHandshakes = 50
	// receiveWindow bounds what a connection can have the proxy hold unread, as in HTTP/2.
	receiveWindow = 1 << 20
	maxStreams    = 250
)

var (
	errNeedsProxyHeader = errors.New("this peer must send a PROXY header, which QUIC cannot carry")
	errPassedThrough    = errors.New("this server name is passed through to its backend, which only TCP can be")
)

// quicPort is the UDP twin of the HTTPS address.
type quicPort struct {
	transport quic.Transport
	listener  *quic.Listener
	// stop ends accepting, and retires the connections.
	stop context.CancelFunc
}

// quicSocket stands in a conn for its TCP socket, so that limits, shedding and draining cover both alike.
type quicSocket struct {
	mu sync.Mutex
	// conn is nil during the handshake.
	conn   *quic.Conn
	closed bool
}

type connKey struct{}

func (s *quicSocket) attach(conn *quic.Conn) (open bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conn = conn
	return !s.closed
}

func (s *quicSocket) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed = true; s.conn == nil {
		return nil
	}
	return s.conn.CloseWithError(quic.ApplicationErrorCode(http3.ErrCodeNoError), "")
}

// ConnectionState implements [exchange.TLSConn], once the handshake is over.
func (s *quicSocket) ConnectionState() tls.ConnectionState { return s.conn.ConnectionState().TLS }

func (l *Listeners) listenQUIC() error {
	if l.bound.HTTPS == "" {
		return errors.New("--http3 needs --https-address")
	}
	socket, err := new(net.ListenConfig).ListenPacket(l.tasks.Context(), "udp", l.bound.HTTPS)
	if err != nil {
		return fmt.Errorf("--http3: %w", err)
	}
	port, unproved := &tcpPort{secure: true}, rate.NewLimiter(unprovedHandshakes, unprovedHandshakes)
	q := &quicPort{transport: quic.Transport{
		Conn:                socket,
		VerifySourceAddress: func(net.Addr) bool { return !unproved.Allow() },
		ConnContext: func(ctx context.Context, client *quic.ClientInfo) (context.Context, error) {
			c := &conn{quic: &quicSocket{}, set: &l.conns, port: port}
			c.info = exchange.Conn{Peer: addressOf(client.RemoteAddr), Local: socket.LocalAddr(), Remote: client.RemoteAddr, Port: &port.Port, TLS: c.quic}
			return context.WithValue(ctx, connKey{}, c), l.admitQUIC(ctx, c)
		},
	}}
	// Early data is left off, since it can be replayed.
	q.listener, err = q.transport.Listen(&tls.Config{MinVersion: tls.VersionTLS13, GetConfigForClient: l.quicTLS}, &quic.Config{
		HandshakeIdleTimeout: l.opts.HandshakeTimeout / 2, KeepAlivePeriod: 10 * time.Second, MaxIncomingStreams: maxStreams,
		MaxStreamReceiveWindow: receiveWindow, MaxConnectionReceiveWindow: receiveWindow,
	})
	if err != nil {
		return errors.Join(fmt.Errorf("--http3: %w", err), socket.Close())
	}
	accepting, stop := context.WithCancel(l.tasks.Context())
	q.stop, l.quic = stop, q
	l.tasks.StartWhenOpen(func(context.Context) { l.acceptQUIC(accepting, q.listener) })
	return nil
}

// admitQUIC counts a connection from its first packet until ctx ends.
func (l *Listeners) admitQUIC(ctx context.Context, c *conn) error {
	// Without the header, address lists would judge the load balancer in place of the client.
	if expected, _ := l.proxyProtocol(c); expected {
		return errNeedsProxyHeader
	}
	l.settlePeer(c)
	if err := l.addConn(c); err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { l.conns.remove(c) })
	return nil
}

func (l *Listeners) quicTLS(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	c, _ := hello.Context().Value(connKey{}).(*conn)
	config, err := l.handshakeTLS(c, hello)
	if err != nil {
		return nil, err
	}
	if l.table.Stream(routing.Public, c.info.SNI) != nil {
		return nil, errPassedThrough
	}
	config.NextProtos = []string{http3.NextProtoH3}
	return config, nil
}

func (l *Listeners) acceptQUIC(accepting context.Context, listener *quic.Listener) {
	for {
		// This fails once the listener is closed, and has handed out the connections that were waiting.
		accepted, err := listener.Accept(l.tasks.Context())
		if err != nil {
			return
		}
		c, _ := accepted.Context().Value(connKey{}).(*conn)
		if !c.quic.attach(accepted) || !l.tasks.Start(func(context.Context) { l.server.ServeQUIC(accepting, accepted, c) }) {
			_ = c.Close()
		}
	}
}

// drain and close do nothing without a port.
func (q *quicPort) drain() {
	if q != nil {
		_ = q.listener.Close()
		q.stop()
	}
}

func (q *quicPort) close() {
	if q != nil {
		_ = errors.Join(q.transport.Close(), q.transport.Conn.Close())
	}
}

// AdvertiseHTTP3 is a step that names the port that the client asked for, which a Service maps alike for TCP and UDP.
// It tells no client that came through another proxy.
func AdvertiseHTTP3(x *exchange.Exchange) exchange.Result {
	if c := x.Conn; c.TLS != nil && c.Port.IsFixed() && !c.Trusted && !c.Proxied.IsValid() {
		x.OnResponse(func(response *message.Response) {
			if !response.Header.Has("Alt-Svc") {
				response.Header.Set("Alt-Svc", `h3=":`+x.Port+`"; ma=86400`)
			}
		})
	}
	return exchange.Continue()
}
