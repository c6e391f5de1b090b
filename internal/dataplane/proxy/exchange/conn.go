package exchange

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/netip"
	"sync/atomic"

	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// Conn is what is known of a client's connection by the time of its first request.
type Conn struct {
	// Peer is the other end, or the source that its PROXY header names.
	Peer     netip.Addr
	PeerText string
	// Trusted is true if the peer's forwarded headers are believed.
	Trusted bool
	// FromOwnAddress is true if the peer has the address that it connected to, and that is no loopback one.
	FromOwnAddress bool
	// Local and Remote are the socket's ends. Proxied is the destination that a PROXY header names.
	Local, Remote net.Addr
	Proxied       netip.AddrPort
	Port          *Port
	// Settings are the port's own, as they were when the connection came, or nil for those of the process.
	Settings *routing.PortSettings

	// TLS is nil for plain text, and so is the rest.
	TLS TLSConn
	SNI string
	// MaxRequestLine, if it is above the proxy's limit, is what the SNI's host allows.
	MaxRequestLine int
	// Listener ended TLS, or is nil on the HTTPS address.
	Listener *routing.Listener
	// ClientAuth is what the handshake asked of the client on the HTTPS address, and Certificate its answer.
	ClientAuth  *routing.ClientAuth
	Certificate func() Certificate
}

// TLSConn is a *tls.Conn, or a QUIC connection.
type TLSConn interface{ ConnectionState() tls.ConnectionState }

// Port is where a connection arrived: a fixed address with its scope, or else the port of some routing.Listeners.
type Port struct {
	routing.Port
	Scope routing.Scope
	// Abandoned is set when the port's last listener goes. Its number may then pass to another tenant.
	Abandoned atomic.Bool
}

// IsFixed reports whether the port is that of a fixed address.
func (p *Port) IsFixed() bool { return p.Number == 0 }

// Certificate is a client's, verified under the settings of its handshake.
type Certificate struct {
	// Leaf is nil if the client showed none.
	Leaf            *x509.Certificate
	Valid           bool
	Subject, Issuer string
}

// Writer carries a response to the client. The server that read the request provides it, with its time-outs.
type Writer interface {
	Informer
	// WriteHead sends all of the response's fields but those that frame it, for which it reads Content-Length and the Trailer.
	WriteHead(response *message.Response)
	// BodyBuffer returns room for the body's next piece, which Write may then not have to copy.
	BodyBuffer() []byte
	Write(p []byte) (int, error)
	Flush() error
	// End follows the body. The trailer may be nil.
	End(trailer *message.Trailer)
	// Hijack hands over the connection of an HTTP/1 request, with what the client has sent beyond that request.
	// The write deadline is set for one response's head.
	Hijack() (conn net.Conn, early []byte, err error)
	// AllowSilence leaves it to the backend's time-out to end a request whose client sends nothing.
	AllowSilence()
}

// CloseWrite ends the sending half of a connection that has one.
func CloseWrite(conn any) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// AdvertiseHTTP3 names the port that the client asked for, which a Service maps alike for TCP and UDP.
// It tells no client that came through another proxy.
func (x *Exchange) AdvertiseHTTP3() {
	if c := x.Conn; c.TLS == nil || c.Trusted || c.Proxied.IsValid() {
		return
	}
	x.OnResponse(func(response *message.Response) {
		if !response.Header.Has("Alt-Svc") {
			response.Header.Set("Alt-Svc", `h3=":`+x.Port+`"; ma=86400`)
		}
	})
}
