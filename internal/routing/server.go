package routing

import (
	"net/netip"
)

// Server is what one object says of the proxy's fixed addresses as a whole.
type Server struct {
	// ProxyProtocol expects a PROXY header on every connection. It is believed from ProxyProtocolFrom, or if that is empty from all.
	ProxyProtocol     bool
	ProxyProtocolFrom []netip.Prefix
	// TLS is nil for the defaults.
	TLS              *ServerTLS
	RejectUnknownSNI bool
	NoHTTP2          bool
	AccessLog        AccessLog
	// Forwarding is for the redirects between hosts, which have no route. It may be nil.
	Forwarding *Forwarding
	// Source is the data that these settings came from.
	Source map[string]string
}

// ServerTLS bounds what clients are offered. A zero field is the default.
type ServerTLS struct {
	MinVersion, MaxVersion uint16
	CipherSuites           []uint16
	// MaxRequestLine raises the proxy's limit on the connections that were made for the host.
	MaxRequestLine int
}

// AccessLog changes the log of requests, where there is one.
type AccessLog struct {
	// Off is for requests, and StreamsOff for TCP and UDP.
	Off, StreamsOff bool
	// Format is nil for the proxy's own JSON.
	Format Template
	Escape LogEscape
	// Skip lists request targets.
	Skip []string
}

// LogEscape is how a variable's value is written in a log.
type LogEscape uint8

// nginx's own way, which writes quotes and unprintable bytes in hex; JSON's; and the least that keeps a line whole.
const (
	EscapeHex LogEscape = iota
	EscapeJSON
	EscapeControls
)

// Forwarding is how a route of ingress-nginx's class learns and tells who the client is.
type Forwarding struct {
	// RealIP takes the client's address from Header, if the peer is in From. Trust takes its host, port and scheme too.
	RealIP, Trust bool
	Header        string
	From          []netip.Prefix
	// Append adds the peer to X-Forwarded-For.
	Append       bool
	NoRequestID  bool
	Underscores  bool
	ServerHeader bool
	// InvalidNames passes on the headers whose names have other signs than hyphens, underscores included.
	InvalidNames bool
}

// SchemeOf reads a value of X-Forwarded-Proto. Some proxies name a WebSocket's scheme there. It returns "" for any other value.
func SchemeOf(forwardedProto string) string {
	switch forwardedProto {
	case "http", "ws":
		return "http"
	case "https", "wss":
		return "https"
	default:
		return ""
	}
}
