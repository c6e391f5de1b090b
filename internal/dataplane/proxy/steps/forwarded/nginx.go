package forwarded

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/signalbox-dev/signalbox/internal/cidr"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

var standardForwarding routing.Forwarding

// SettingsOf returns what ingress-nginx's ConfigMap says of the request's forwarded headers.
func SettingsOf(x *exchange.Exchange) *routing.Forwarding {
	if x.Route == nil {
		return &standardForwarding
	}
	return cmp.Or(x.Route.Policy.Forwarding, &standardForwarding)
}

// AsNginx changes the forwarded headers to ingress-nginx's. Its ConfigMap may name another client.
func AsNginx(x *exchange.Exchange) {
	header, f := x.Header, SettingsOf(x)
	if !f.Underscores && !f.InvalidNames {
		header.DelClass(message.Underscore)
		x.Original.DelClass(message.Underscore)
	}
	if !x.PortForwarded {
		setListenerPort(x)
	}
	claimedFor := x.Claimed.Values("X-Forwarded-For")
	if f.Header != "" && f.Header != "X-Forwarded-For" {
		claimedFor = slices.Concat(x.Claimed.Values(f.Header), header.Values(f.Header))
	}
	if f.RealIP && cidr.Covers(f.From, x.Conn.Peer) {
		if client := cidr.RightmostUntrusted(claimedFor, f.From); client.IsValid() {
			x.Client, x.ClientText = client, client.String()
		}
		if f.Trust {
			believeForwarded(x)
		}
	}
	header.SetValues("X-Original-Forwarded-For", claimedFor)
	header.SetValues("X-Original-Forwarded-Host", x.Claimed.Values("X-Forwarded-Host"))
	if x.RequestID == "" && !f.NoRequestID {
		x.RequestID = x.NewID()
		x.Header.Set("X-Request-Id", x.RequestID)
	}
	x.Header.Set("X-Forwarded-Scheme", x.Scheme)
	x.Header.Set("X-Scheme", x.Scheme)
	if f.Append {
		x.Header.Set("X-Forwarded-For", x.ClaimedForAnd(x.Conn.PeerText))
	} else {
		x.Header.Set("X-Forwarded-For", x.ClientText)
	}
	x.Header.Set("X-Real-Ip", x.ClientText)
	x.Header.Set("X-Forwarded-Proto", x.Scheme)
	x.Header.Set("X-Forwarded-Port", x.Port)
}

// setListenerPort heeds no port in the Host header. A balancer that ends TLS shows it by the port in its PROXY header.
func setListenerPort(x *exchange.Exchange) {
	switch proxied := x.Conn.Proxied; {
	case !x.PlainText && (!proxied.IsValid() || isOwnPort(x.Conn, proxied.Port())):
		x.Port = "443"
	case !proxied.IsValid():
		x.Port = "80"
	default:
		x.Port = strconv.Itoa(int(proxied.Port()))
		if x.Port == "443" {
			x.Scheme = "https"
		}
	}
}

// isOwnPort is true if a PROXY header names the socket's own port, which is not the one that clients know.
func isOwnPort(c *exchange.Conn, port uint16) bool {
	local, ok := c.Local.(*net.TCPAddr)
	return ok && local.Port == int(port)
}

func believeForwarded(x *exchange.Exchange) {
	x.Header.Override(x.Claimed)
	x.Scheme = cmp.Or(claimedScheme(x), x.Scheme)
	x.Port = cmp.Or(claimedPort(x), x.Port)
	if host := firstClaimed(x, "X-Forwarded-Host"); host != "" && httpguts.ValidHostHeader(host) {
		x.ForwardedHost, x.Out.Host = host, host
	}
	x.Header.Set("X-Forwarded-Host", x.Out.Host)
}

func firstClaimed(x *exchange.Exchange, name string) string {
	entry, _, _ := strings.Cut(x.Claimed.Get(name), ",")
	return strings.TrimSpace(entry)
}

func claimedScheme(x *exchange.Exchange) string {
	return routing.SchemeOf(firstClaimed(x, "X-Forwarded-Proto"))
}

func claimedPort(x *exchange.Exchange) string {
	port := firstClaimed(x, "X-Forwarded-Port")
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return ""
	}
	return port
}

// BelieveOrigin takes the scheme and port of a request without a route from a peer that ingress-nginx's ConfigMap trusts. f may be nil.
func BelieveOrigin(x *exchange.Exchange, f *routing.Forwarding) {
	if f == nil || !f.Trust || !cidr.Covers(f.From, x.Conn.Peer) {
		return
	}
	if scheme := claimedScheme(x); scheme != "" && scheme != x.Scheme {
		x.Scheme = scheme
		x.Port = "80"
		if scheme == "https" {
			x.Port = "443"
		}
	}
	x.Port = cmp.Or(claimedPort(x), x.Port)
}

// NginxHeaders are the headers that ingress-nginx sets only in an Ingress's own locations.
var NginxHeaders = []string{
	"X-Real-Ip", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Port", "X-Forwarded-Proto", "X-Forwarded-Scheme", "X-Scheme",
	"X-Original-Forwarded-For", "X-Original-Forwarded-Host",
}

// AsClientSent takes the proxy's own forwarded headers back, except those to keep. Only a trusted peer's return in their place.
func AsClientSent(x *exchange.Exchange, header *message.Header, keep ...string) {
	f := SettingsOf(x)
	trusted := x.Conn.Trusted || f.Trust && cidr.Covers(f.From, x.Conn.Peer)
	for _, name := range NginxHeaders {
		if slices.Contains(keep, name) {
			continue
		}
		header.Del(name)
		if trusted {
			header.SetValues(name, x.Claimed.Values(name))
		}
	}
	if !header.Has("Authorization") {
		header.SetValues("Authorization", x.Authorization)
	}
}
