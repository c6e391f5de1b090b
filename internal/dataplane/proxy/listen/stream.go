package listen

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"time"

	"github.com/pires/go-proxyproto"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/match"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

func newStreamExchange(ctx context.Context, client netip.Addr, sni string) *exchange.Exchange {
	x := &exchange.Exchange{Context: ctx, Started: time.Now()}
	x.Client, x.ClientText = client, client.String()
	x.Host, x.SNI = sni, sni
	return x
}

// serveStream forwards a TCP connection until it ends. listener is nil on the HTTPS address.
func (l *Listeners) serveStream(ctx context.Context, c *conn, listener *routing.Listener, stream *match.Stream) error {
	c.Begin()
	defer c.End()
	x := newStreamExchange(ctx, c.info.Peer, c.info.SNI)
	defer x.Done()
	defer l.opts.AccessLog.Stream(x, "TCP")
	b, err := l.router.RouteStream(x, stream)
	if err != nil {
		return err
	}
	var client net.Conn = c
	if stream.Spec.Terminate {
		_ = c.SetDeadline(time.Now().Add(l.opts.HandshakeTimeout))
		secured := tls.Server(c, &tls.Config{MinVersion: tls.VersionTLS12, GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			x.SNI, _ = routing.SplitHost(hello.ServerName)
			return l.listenerTLS(listener, x.SNI), nil
		}})
		if err := secured.HandshakeContext(ctx); err != nil {
			return err
		}
		client = secured
	}
	_ = c.SetDeadline(time.Time{})
	remote, member, err := b.Dial(x, "tcp", &stream.Spec.Timeouts)
	if err != nil {
		return err
	}
	member.Begin()
	defer member.End()
	if stream.Spec.ProxyProtocol {
		source, _ := c.info.Remote.(*net.TCPAddr)
		header := proxyproto.HeaderProxyFromAddrs(1, &net.TCPAddr{IP: c.info.Peer.AsSlice(), Port: source.Port}, c.info.Local)
		if _, err := header.WriteTo(remote); err != nil {
			return errors.Join(err, remote.Close())
		}
	}
	x.Received, x.Sent = answer.Splice(ctx, client, nil, remote, cmp.Or(stream.Spec.Timeouts.Read, l.opts.StreamIdleTimeout))
	return nil
}
