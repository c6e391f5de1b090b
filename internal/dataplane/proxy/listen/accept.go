package listen

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/pires/go-proxyproto"

	"github.com/signalbox-dev/signalbox/internal/cidr"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/shared"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// tcpPort is an open TCP port.
type tcpPort struct {
	exchange.Port
	listener net.Listener
	// secure is for a fixed address. protocol is what the listeners of any other port speak at present.
	secure   bool
	protocol atomic.Uint32
	// settings is nil for those of the process.
	settings atomic.Pointer[routing.PortSettings]
}

func (l *Listeners) accept(port *tcpPort) {
	for {
		raw, err := port.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			l.opts.Log.Error(err, "Cannot accept a connection", "address", port.listener.Addr().String())
			if !shared.Pause(l.tasks.Context(), 250*time.Millisecond) {
				return
			}
			continue
		}
		c := &conn{set: &l.conns, port: port, info: exchange.Conn{Peer: addressOf(raw.RemoteAddr()), Local: raw.LocalAddr(), Remote: raw.RemoteAddr(), Port: &port.Port}}
		c.info.Settings = port.settings.Load()
		c.socket.Init(raw)
		c.Conn = &c.socket
		if l.addConn(c) != nil || !l.tasks.Start(func(ctx context.Context) { l.admit(ctx, c) }) {
			_ = c.Close()
		}
	}
}

var errStarting = errors.New("the routes are not known yet")

// starting is true while the table may lack routes and guards that the cluster has.
func (l *Listeners) starting() bool { return l.opts.HasRoutes != nil && !l.opts.HasRoutes() }

func (l *Listeners) addConn(c *conn) error {
	if l.starting() {
		return errStarting
	}
	err := l.conns.add(c)
	if errors.Is(err, errTooManyClients) || errors.Is(err, errMemoryShort) {
		l.overloadLog.Do(func() { l.opts.Log.Error(err, "Closing new connections") })
	}
	return err
}

// admit reads what comes before HTTP or a stream, and passes the connection on.
func (l *Listeners) admit(ctx context.Context, c *conn) {
	_ = c.SetDeadline(time.Now().Add(l.handshakeTimeout(c)))
	err := l.identifyPeer(c)
	if err == nil {
		err = l.dispatch(ctx, c)
	}
	if err != nil {
		l.opts.Log.V(1).Info("A client connection failed", "peer", c.info.Peer.String(), "error", err.Error())
		_ = c.Close()
	}
}

func (l *Listeners) handshakeTimeout(c *conn) time.Duration {
	if c.info.Settings != nil {
		return c.info.Settings.HeaderTimeout
	}
	return l.opts.HandshakeTimeout
}

// proxyProtocol says whether the connection starts with a PROXY header, and whether that counts.
func (l *Listeners) proxyProtocol(c *conn) (expected, believed bool) {
	switch server := l.table.Server(); {
	case c.port.Scope == routing.ClusterLocal:
		return false, false
	case cidr.Covers(l.opts.ProxyProtocolPeers, c.info.Peer):
		return true, true
	case c.info.Settings != nil && cidr.Covers(c.info.Settings.ProxyProtocolFrom, c.info.Peer):
		return true, true
	case c.port.IsFixed():
		return server.ProxyProtocol, len(server.ProxyProtocolFrom) == 0 || cidr.Covers(server.ProxyProtocolFrom, c.info.Peer)
	default:
		listener := l.table.Listener(c.port.Port.Port, "")
		return listener != nil && listener.ProxyProtocol, true
	}
}

func (l *Listeners) identifyPeer(c *conn) error {
	if expected, believed := l.proxyProtocol(c); expected {
		reader := bufio.NewReader(c.Conn)
		header, err := proxyproto.Read(reader)
		if err != nil {
			return fmt.Errorf("reading the PROXY protocol header: %w", err)
		}
		c.unread, _ = reader.Peek(reader.Buffered())
		if source := addressOf(header.SourceAddr); header.Command.IsProxy() && source.IsValid() && believed {
			c.info.Peer = source
			if destination, ok := header.DestinationAddr.(*net.TCPAddr); ok {
				c.info.Proxied = destination.AddrPort()
			}
		}
	}
	l.settlePeer(c)
	return nil
}

func (l *Listeners) settlePeer(c *conn) {
	c.source.Store(&c.info.Peer)
	local := addressOf(c.info.Local)
	c.info.FromOwnAddress = local == addressOf(c.info.Remote) && !local.IsLoopback()
	trusted := l.opts.TrustedPeers
	if c.info.Settings != nil {
		trusted = c.info.Settings.TrustedPeers
	}
	c.info.PeerText, c.info.Trusted = c.info.Peer.String(), cidr.Covers(trusted, c.info.Peer)
}

func (l *Listeners) handToServer(c *conn, secure bool) error {
	if secure {
		_ = c.SetDeadline(time.Now().Add(l.handshakeTimeout(c)))
		secured := tls.Server(c, l.serverTLS)
		c.info.TLS = secured
		if err := secured.HandshakeContext(context.Background()); err != nil {
			if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
				_, _ = io.WriteString(c, "HTTP/1.0 400 Bad Request\r\n\r\nThis port takes HTTPS.\n")
			}
			return err
		}
	}
	_ = c.SetDeadline(time.Time{})
	return l.server.Take(c)
}
