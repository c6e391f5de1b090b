package forwarded

import (
	"cmp"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/signalbox-dev/signalbox/internal/cidr"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

var standardForwarding routing.Forwarding

func SettingsOf(x *exchange.Exchange) *routing.Forwarding {
	if x.Route == nil {
		return &standardForwarding
	}
	return cmp.Or(x.Route.Policy.Forwarding, &standardForwarding)
}

// AsNginx changes the forwarded headers to ingress-nginx's. Its ConfigMap may name another client.
func AsNginx(x *exchange.Exchange) {
	header, f := x.Header, SettingsOf(x)
	if !f.Underscores {
		for name := range header {
			if strings.IndexByte(name, '_') >= 0 {
				delete(header, name)
				delete(x.Original, name)
			}
		}
	}
	if !x.PortForwarded {
		setListenerPort(x)
	}
	claimedFor := x.Claimed["X-Forwarded-For"]
	if f.Header != "" && f.Header != "X-Forwarded-For" {
		claimedFor = slices.Concat(x.Claimed[f.Header], header[f.Header])
	}
	if f.RealIP && cidr.Covers(f.From, x.Conn.Peer) {
		if client := cidr.RightmostUntrusted(claimedFor, f.From); client.IsValid() {
			x.Client, x.ClientText = client, client.String()
		}
		if f.Trust {
			believeForwarded(x)
		}
	}
	steps.SetValues(header, "X-Original-Forwarded-For", claimedFor)
	steps.SetValues(header, "X-Original-Forwarded-Host", x.Claimed["X-Forwarded-Host"])
	if x.RequestID == "" && !f.NoRequestID {
		x.RequestID = exchange.NewID()
		x.SetHeader("X-Request-Id", x.RequestID)
	}
	x.SetHeader("X-Forwarded-Scheme", x.Scheme)
	x.SetHeader("X-Scheme", x.Scheme)
	if f.Append {
		correct(x, "X-Forwarded-For", x.ClaimedForAnd(x.Conn.PeerText))
	} else {
		correct(x, "X-Forwarded-For", x.ClientText)
	}
	correct(x, "X-Real-Ip", x.ClientText)
	correct(x, "X-Forwarded-Proto", x.Scheme)
	correct(x, "X-Forwarded-Port", x.Port)
}

// setListenerPort heeds no port in the Host header. A balancer that ends TLS shows it by the port in its PROXY header.
func setListenerPort(x *exchange.Exchange) {
	switch proxied := x.Conn.Proxied; {
	case !x.PlainText && (!proxied.IsValid() || isOwnPort(x.Conn, proxied.Port())):
		x.Port = "443"
	case !proxied.IsValid():
		x.Port = "80"
	default:
		if x.Port = strconv.Itoa(int(proxied.Port())); x.Port == "443" {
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
	maps.Copy(x.Header, x.Claimed)
	first := func(name string) string {
		entry, _, _ := strings.Cut(exchange.First(x.Claimed, name), ",")
		return strings.TrimSpace(entry)
	}
	if scheme := first("X-Forwarded-Proto"); scheme == "http" || scheme == "https" {
		x.Scheme = scheme
	}
	if _, err := strconv.ParseUint(first("X-Forwarded-Port"), 10, 16); err == nil {
		x.Port = first("X-Forwarded-Port")
	}
	if host := first("X-Forwarded-Host"); host != "" && httpguts.ValidHostHeader(host) {
		x.ForwardedHost, x.Out.Host = host, host
	}
	correct(x, "X-Forwarded-Host", x.Out.Host)
}

// NginxHeaders are the headers that ingress-nginx sets only in an Ingress's own locations.
var NginxHeaders = []string{
	"X-Real-Ip", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Port", "X-Forwarded-Proto", "X-Forwarded-Scheme", "X-Scheme",
	"X-Original-Forwarded-For", "X-Original-Forwarded-Host",
}

// AsClientSent takes the proxy's own forwarded headers back, except those to keep. Only a trusted peer's return in their place.
func AsClientSent(x *exchange.Exchange, header http.Header, keep ...string) {
	f := SettingsOf(x)
	trusted := x.Conn.Trusted || f.Trust && cidr.Covers(f.From, x.Conn.Peer)
	for _, name := range NginxHeaders {
		if slices.Contains(keep, name) {
			continue
		}
		if delete(header, name); trusted {
			steps.SetValues(header, name, x.Claimed[name])
		}
	}
	if header["Authorization"] == nil {
		steps.SetValues(header, "Authorization", x.Authorization)
	}
}
