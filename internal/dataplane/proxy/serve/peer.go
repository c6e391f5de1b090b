package serve

import (
	"cmp"
	"net/http"
	"net/netip"
	"strconv"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/cidr"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// isIdentity is true of the headers in which the proxy tells a backend who is calling. No peer may send them.
func isIdentity(name string) bool {
	switch name {
	case "X-Consumer-Id", "X-Consumer-Username", "X-Consumer-Custom-Id", "X-Consumer-Groups", "X-Credential-Identifier",
		"X-Credential-Username", "X-Anonymous-Consumer", "X-Authenticated-Groups",
		"Ssl-Client-Verify", "Ssl-Client-Subject-Dn", "Ssl-Client-Issuer-Dn", "Ssl-Client-Cert":
		return true
	}
	return false
}

// isForwarded is true of the headers that only a trusted peer may send.
func isForwarded(name string) bool {
	switch name {
	case "Forwarded", "X-Real-Ip", "X-Scheme", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Port", "X-Forwarded-Proto",
		"X-Forwarded-Protocol", "X-Forwarded-Scheme", "X-Forwarded-Ssl", "X-Forwarded-Server", "X-Forwarded-Path", "X-Forwarded-Prefix",
		"X-Forwarded-Uri", "X-Forwarded-Method", "X-Forwarded-Client-Cert", "X-Original-Forwarded-For", "X-Original-Forwarded-Host":
		return true
	}
	return false
}

// scrub removes what the peer has no right to say, and returns its forwarded headers, or nil. CGI-style
// backends read an underscore as a hyphen, so those spellings go too.
func scrub(header http.Header, trusted bool) (claimed http.Header) {
	for name, values := range header {
		switch {
		case strings.IndexByte(name, '_') >= 0:
			if meant := http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-")); isIdentity(meant) || isForwarded(meant) {
				delete(header, name)
			}
		case isIdentity(name):
			delete(header, name)
		case isForwarded(name):
			if claimed == nil {
				claimed = http.Header{}
			}
			if claimed[name] = values; !trusted {
				delete(header, name)
			}
		}
	}
	return claimed
}

func dropReserved(trailer http.Header) {
	scrub(trailer, false)
	for name := range trailer {
		if exchange.IsMisread(name) {
			delete(trailer, name)
		}
	}
}

// believePeer takes the client's address, scheme and port from a trusted peer's headers.
func (x *request) believePeer() {
	header, opts := x.Header, &x.server.opts
	var client netip.Addr
	if opts.RealIPHeader != "" {
		client = cidr.RightmostUntrusted(header.Values(opts.RealIPHeader), opts.TrustedPeers)
	} else if x.RealIP = cidr.RightmostUntrusted(header["X-Real-Ip"], opts.TrustedPeers); len(header["X-Forwarded-For"]) == 0 {
		client = x.RealIP
	} else {
		client = cidr.RightmostUntrusted(header["X-Forwarded-For"], opts.TrustedPeers)
	}
	if client.IsValid() {
		x.Client, x.ClientText = client, client.String()
	}
	if scheme := strings.ToLower(lastEntry(header["X-Forwarded-Proto"])); (scheme == "http" || scheme == "https") && scheme != x.Scheme {
		_, port := routing.SplitHost(x.Authority)
		x.Scheme, x.Port, x.PortForwarded = scheme, cmp.Or(port, defaultPort(scheme)), true
	}
	if port := lastEntry(header["X-Forwarded-Port"]); validPort(port) {
		x.Port, x.PortForwarded = port, true
	}
}

// lastEntry is what the nearest peer wrote. Earlier entries may be the client's own.
func lastEntry(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	line := lines[len(lines)-1]
	return strings.TrimSpace(line[strings.LastIndexByte(line, ',')+1:])
}

func validPort(text string) bool {
	_, err := strconv.ParseUint(text, 10, 16)
	return err == nil
}

func defaultPort(scheme string) string {
	if scheme == "https" {
		return "443"
	}
	return "80"
}
