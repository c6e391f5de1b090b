// Package forwarded sets the headers that tell a backend who is calling, and drops those of the client's connection.
package forwarded

import (
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/message"
)

// Set tells who is calling, and how. It runs before matching, so that a match sees what the backend would.
func Set(x *exchange.Exchange) {
	chain := x.Conn.PeerText
	if x.Conn.Trusted {
		chain = x.ClaimedForAnd(chain)
	}
	x.Header.Set("X-Forwarded-For", chain)
	x.Header.Set("X-Real-Ip", x.ClientText)
	x.Header.Set("X-Forwarded-Proto", x.Scheme)
	x.Header.Set("X-Forwarded-Port", x.Port)
	if !peerNamedHost(x) {
		x.Header.Set("X-Forwarded-Host", x.Authority)
	}
}

// standardHeaders are those of [Set].
var standardHeaders = []string{"X-Forwarded-For", "X-Real-Ip", "X-Forwarded-Proto", "X-Forwarded-Port", "X-Forwarded-Host"}

func peerNamedHost(x *exchange.Exchange) bool {
	return x.Conn.Trusted && x.Claimed.Has("X-Forwarded-Host")
}

// Prepare turns the headers of a request that has been matched into the backend's. asProduct is [AsNginx], [AsKong] or nil.
func Prepare(x *exchange.Exchange, asProduct func(*exchange.Exchange)) {
	x.Details = x
	keepsRequest := x.Route != nil && x.Route.Policy.KeepsRequest
	if keepsRequest {
		x.Original = clientHeaders(x)
	}
	dropHopByHop(x)
	x.RequestID = x.Header.Get("X-Request-Id")
	if asProduct != nil {
		asProduct(x)
	}
	if keepsRequest {
		x.Prepared = x.Header.Clone()
	}
}

// clientHeaders undoes [Set] in a copy, and adds what the peer claimed.
func clientHeaders(x *exchange.Exchange) *message.Header {
	header := x.Header.Clone()
	for _, name := range standardHeaders {
		header.Del(name)
	}
	header.Override(x.Claimed)
	return header
}

// dropHopByHop keeps only what asks for an upgrade or for trailers.
func dropHopByHop(x *exchange.Exchange) {
	header := x.Header
	header.DelClass(message.Framing)
	if header.HasClass(message.Misread) {
		dropMisread(x)
	}
	if !header.HasClass(message.HopByHop) {
		return
	}
	upgrade := upgradeOf(x)
	trailers := header.HasToken("Te", "trailers")
	// No client may have the proxy's own headers removed.
	header.DelHopByHop(standardHeaders...)
	if trailers {
		header.Add("Te", "trailers")
	}
	if upgrade != "" {
		header.Add("Connection", "Upgrade")
		header.Add("Upgrade", upgrade)
		x.Out.Upgrade = true
	}
}

// dropMisread drops the names that a backend may take for others. If the route lets such names pass, it drops only those that would pass for the proxy's own.
func dropMisread(x *exchange.Exchange) {
	if !SettingsOf(x).InvalidNames {
		x.Header.DelClass(message.Misread)
		return
	}
	const reserved = message.Identity | message.Forwarded | message.Misread
	x.Header.DeleteFunc(func(f *message.Field) bool {
		return f.In(message.Misread) && message.ClassOf(message.Hyphenated(f.Name))&reserved != 0
	})
}

// upgradeOf returns the protocol that the client may switch to, or "".
func upgradeOf(x *exchange.Exchange) string {
	canUpgrade := x.ProtoMajor == 1 && x.Proto != "HTTP/1.0"
	if !canUpgrade || !x.Header.HasToken("Connection", "upgrade") {
		return ""
	}
	protocol := x.Header.Get("Upgrade")
	// A tunnel that speaks HTTP itself would carry requests past every route's guards.
	lower := strings.ToLower(protocol)
	if strings.Contains(lower, "h2") || strings.Contains(lower, "http") || strings.Contains(lower, "tls") {
		return ""
	}
	return protocol
}
