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

// quicPort is the UDP twin of the HTTPS address, or of a port with HTTPS listeners.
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
	s.closed = true
	if s.conn == nil {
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
	opened, err := l.openQUIC(l.bound.HTTPS, &tcpPort{secure: true})
	if err != nil {
		return fmt.Errorf("--http3: %w", err)
	}
	l.quic = opened
	return nil
}

// openQUIC serves its clients as if they had come to the TCP port.
func (l *Listeners) openQUIC(address string, port *tcpPort) (*quicPort, error) {
	socket, err := new(net.ListenConfig).ListenPacket(l.tasks.Context(), "udp", address)
	if err != nil {
		return nil, err
	}
	unproved := rate.NewLimiter(unprovedHandshakes, unprovedHandshakes)
	q := &quicPort{transport: quic.Transport{
		Conn:                socket,
		VerifySourceAddress: func(net.Addr) bool { return !unproved.Allow() },
		ConnContext: func(ctx context.Context, client *quic.ClientInfo) (context.Context, error) {
			c := &conn{quic: &quicSocket{}, set: &l.conns, port: port}
			c.info = exchange.Conn{Peer: addressOf(client.RemoteAddr), Local: socket.LocalAddr(), Remote: client.RemoteAddr, Port: &port.Port, TLS: c.quic}
			c.info.Settings = port.settings.Load()
			return context.WithValue(ctx, connKey{}, c), l.admitQUIC(ctx, c)
		},
	}}
	// Early data is left off, since it can be replayed.
	q.listener, err = q.transport.Listen(&tls.Config{MinVersion: tls.VersionTLS13, GetConfigForClient: l.quicTLS}, &quic.Config{
		HandshakeIdleTimeout: l.opts.HandshakeTimeout / 2, KeepAlivePeriod: 10 * time.Second, MaxIncomingStreams: maxStreams,
		MaxStreamReceiveWindow: receiveWindow, MaxConnectionReceiveWindow: receiveWindow,
	})
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	accepting, stop := context.WithCancel(l.tasks.Context())
	q.stop = stop
	l.tasks.StartWhenOpen(func(context.Context) { l.acceptQUIC(accepting, q.listener) })
	return q, nil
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
	if c.port.IsFixed() && l.table.Stream(routing.Public, c.info.SNI) != nil {
		return nil, errPassedThrough
	}
	if !c.port.IsFixed() && c.info.Listener.Protocol != routing.ListenHTTPS {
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
		q.stop()
		_ = errors.Join(q.transport.Close(), q.transport.Conn.Close())
	}
}

// AdvertiseHTTP3 is a step for the HTTPS address.
func AdvertiseHTTP3(x *exchange.Exchange) exchange.Result {
	if x.Conn.Port.IsFixed() {
		x.AdvertiseHTTP3()
	}
	return exchange.Continue()
}
