package routing

import (
	"net/netip"
	"strconv"
	"time"
)

// ListenerProtocol is what arrives on a port.
type ListenerProtocol uint8

const (
	// ListenHTTP takes HTTP/1.1 and h2c.
	ListenHTTP ListenerProtocol = iota
	// ListenHTTPS ends TLS and takes HTTP. It can share a port with ListenTLS.
	ListenHTTPS
	// ListenTLS always reads the ClientHello, and picks a stream by SNI.
	ListenTLS
	// ListenTCP reads a ClientHello only if its scope has a stream with a host.
	ListenTCP
	// ListenUDP takes datagrams.
	ListenUDP
)

// Port is a local port of the proxy.
type Port struct {
	Number int32
	UDP    bool
}

func (p Port) String() string {
	if p.UDP {
		return "UDP port " + strconv.Itoa(int(p.Number))
	}
	return "TCP port " + strconv.Itoa(int(p.Number))
}

// Listener opens a port, beside the proxy's fixed addresses, and ties it to a
// scope. Listeners on one port are told apart by Host, and only the narrowest
// one that covers a request sees it. Over HTTPS, a request whose Host belongs
// to another listener than its SNI gets 421.
type Listener struct {
	// Port is where the proxy listens, and PublicPort where clients think it does.
	Port       int32
	PublicPort int32
	Protocol   ListenerProtocol
	// Host is a name, "*.suffix" for any number of labels, or empty.
	Host  string
	Scope Scope
	Field string
	// Certificates end TLS. With none, a ListenTCP uses the Public scope's.
	Certificates []*KeyPair
	ClientAuth   *ClientAuth
	// ProxyProtocol expects a PROXY header on every connection.
	ProxyProtocol bool
	// PortSettings is nil for the process's own settings. It is the same for all listeners of a port.
	PortSettings *PortSettings
	// TLS is nil for the defaults.
	TLS     *ServerTLS
	NoHTTP2 bool
	// QUICPort, when set, is the UDP port on which the listeners of Port also take HTTP/3.
	QUICPort int32
}

// PortSettings apply to a connection before any request has named its host. A zero field is the process's own setting.
type PortSettings struct {
	TrustedPeers []netip.Prefix
	// ClientAddressHeader is where a trusted peer names the client.
	ClientAddressHeader string
	// ProxyProtocolFrom are the peers that must send a PROXY header.
	ProxyProtocolFrom []netip.Prefix
	MaxHeaderBytes    int

	HeaderTimeout, BodyTimeout, IdleTimeout time.Duration
}

// LocalPort is the port that the listener needs open.
func (l *Listener) LocalPort() Port {
	return Port{Number: l.Port, UDP: l.Protocol == ListenUDP}
}

// Stream forwards TCP connections or UDP datagrams. In the Public scope it
// takes connections to the HTTPS address whose SNI is Host, unopened.
type Stream struct {
	Scope Scope
	// Host is the SNI: a name, "*.suffix" for any number of labels, or empty.
	Host  string
	Field string
	// Terminate ends TLS at the proxy.
	Terminate bool
	// ProxyProtocol sends the backend a PROXY header first.
	ProxyProtocol bool
	// Closed, when set, is why connections are refused.
	Closed   string
	Backends []Backend
	Plugins  []Plugin
	Timeouts Timeouts
	// Kong is what only Kong's vocabulary can say. It may be nil.
	Kong *KongRoute
}
