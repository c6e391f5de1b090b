package serve

import (
	"cmp"
	"net/netip"
	"strconv"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/cidr"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// proxysOwn are the fields that only the proxy, or for some a trusted peer, may send.
const proxysOwn = message.Identity | message.Forwarded

// passesForOwn is true of a name with underscores that CGI-style backends would take for one of those.
func passesForOwn(name string) bool {
	return message.ClassOf(strings.ReplaceAll(name, "_", "-"))&proxysOwn != 0
}

// scrub removes what the peer has no right to say, and keeps its forwarded headers as claimed.
func (x *request) scrub() {
	if !x.Header.HasClass(proxysOwn | message.Underscore) {
		return
	}
	x.Header.DeleteFunc(func(f *message.Field) bool {
		if f.In(message.Forwarded) {
			x.claimed.AddField(*f)
			x.Claimed = &x.claimed
			return !x.Conn.Trusted
		}
		return f.In(message.Identity) || f.In(message.Underscore) && passesForOwn(f.Name)
	})
}

// isReserved is true of the names that no trailer may bring to a backend.
func isReserved(name string) bool {
	return message.ClassOf(name)&message.Misread != 0 || passesForOwn(name)
}

func dropReserved(trailer *message.Header) {
	trailer.DeleteFunc(func(f *message.Field) bool { return isReserved(f.Name) })
}

// believePeer takes the client's address, scheme and port from a trusted peer's headers.
func (x *request) believePeer() {
	header, settings := x.Header, x.server.settingsOf(x.Conn)
	var client netip.Addr
	if settings.ClientAddressHeader != "" {
		client = cidr.RightmostUntrusted(header.Values(settings.ClientAddressHeader), settings.TrustedPeers)
	} else {
		x.RealIP = cidr.RightmostUntrusted(header.Values("X-Real-Ip"), settings.TrustedPeers)
		client = x.RealIP
		if chain := header.Values("X-Forwarded-For"); chain != nil {
			client = cidr.RightmostUntrusted(chain, settings.TrustedPeers)
		}
	}
	if client.IsValid() {
		x.Client, x.ClientText = client, client.String()
	}
	scheme := routing.SchemeOf(strings.ToLower(lastEntry(header.Joined("X-Forwarded-Proto"))))
	if scheme != "" && scheme != x.Scheme {
		_, port := routing.SplitHost(x.Authority)
		x.Scheme, x.Port, x.PortForwarded = scheme, cmp.Or(port, defaultPort(scheme)), true
	}
	if port := lastEntry(header.Joined("X-Forwarded-Port")); port != "" && validPort(port) {
		x.Port, x.PortForwarded = port, true
	}
}

// lastEntry is what the nearest peer wrote. Earlier entries may be the client's own.
func lastEntry(list string) string {
	return strings.TrimSpace(list[strings.LastIndexByte(list, ',')+1:])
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
