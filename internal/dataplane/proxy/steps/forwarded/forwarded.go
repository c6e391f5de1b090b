// Package forwarded sets the headers that tell a backend who is calling, and drops those of the client's connection.
package forwarded

import (
	"maps"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// Set tells who is calling, and how. It runs before matching, so that a match sees what the backend would.
func Set(x *exchange.Exchange) {
	chain := x.Conn.PeerText
	if x.Conn.Trusted {
		chain = x.ClaimedForAnd(chain)
	}
	x.SetHeader("X-Forwarded-For", chain)
	x.SetHeader("X-Real-Ip", x.ClientText)
	x.SetHeader("X-Forwarded-Proto", x.Scheme)
	x.SetHeader("X-Forwarded-Port", x.Port)
	if !peerNamedHost(x) {
		x.SetHeader("X-Forwarded-Host", x.Authority)
	}
}

// standardHeaders are those of [Set].
var standardHeaders = []string{"X-Forwarded-For", "X-Real-Ip", "X-Forwarded-Proto", "X-Forwarded-Port", "X-Forwarded-Host"}

func peerNamedHost(x *exchange.Exchange) bool {
	return x.Conn.Trusted && len(x.Claimed["X-Forwarded-Host"]) > 0
}

// correct gives a header one value, and costs nothing if it has that.
func correct(x *exchange.Exchange, name, value string) {
	if values := x.Header[name]; len(values) != 1 || values[0] != value {
		x.SetHeader(name, value)
	}
}

// Prepare turns the headers of a request that has been matched into the backend's. asProduct is [AsNginx], [AsKong] or nil.
func Prepare(x *exchange.Exchange, asProduct func(*exchange.Exchange)) {
	x.Details = x
	keepsRequest := x.Route != nil && x.Route.Policy.KeepsRequest
	if keepsRequest {
		x.Original = clientHeaders(x)
	}
	dropHopByHop(x)
	x.RequestID = exchange.First(x.Header, "X-Request-Id")
	if asProduct != nil {
		asProduct(x)
	}
	if keepsRequest {
		x.Prepared = x.Header.Clone()
	}
}

// clientHeaders undoes [Set] in a copy, and adds what the peer claimed.
func clientHeaders(x *exchange.Exchange) http.Header {
	header := x.Header.Clone()
	for _, name := range standardHeaders {
		delete(header, name)
	}
	maps.Copy(header, x.Claimed)
	return header
}

// dropHopByHop keeps only what asks for an upgrade or for trailers.
func dropHopByHop(x *exchange.Exchange) {
	header := x.Header
	upgrade := upgradeOf(x)
	trailers := httpguts.HeaderValuesContainsToken(header["Te"], "trailers")
	// No client may have the proxy's own headers removed.
	exchange.DropNamedByConnection(header, standardHeaders...)
	for name := range header {
		if routing.IsHopByHop(name) || name == "Content-Length" || exchange.IsMisread(name) {
			delete(header, name)
		}
	}
	if trailers {
		header["Te"] = []string{"trailers"}
	}
	if upgrade != "" {
		header["Connection"] = []string{"Upgrade"}
		header["Upgrade"] = []string{upgrade}
		x.Out.Upgrade = true
	}
}

// upgradeOf returns the protocol that the client may switch to, or "".
func upgradeOf(x *exchange.Exchange) string {
	canUpgrade := x.ProtoMajor == 1 && x.Proto != "HTTP/1.0"
	if !canUpgrade || !httpguts.HeaderValuesContainsToken(x.Header["Connection"], "upgrade") {
		return ""
	}
	protocol := exchange.First(x.Header, "Upgrade")
	// A tunnel that speaks HTTP itself would carry requests past every route's guards.
	lower := strings.ToLower(protocol)
	if strings.Contains(lower, "h2") || strings.Contains(lower, "http") || strings.Contains(lower, "tls") {
		return ""
	}
	return protocol
}
