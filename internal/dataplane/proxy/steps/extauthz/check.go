// Package extauthz writes and reads the messages of Envoy's authorization protocol, envoy.service.auth.v3.
// It uses only the wire format, since the generated types would add megabytes to every replica.
package extauthz

import (
	"encoding/binary"
	"net/netip"
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/signalbox-dev/signalbox/internal/message"
)

// Method is the path of the call.
const Method = "/envoy.service.auth.v3.Authorization/Check"

// Check is what the server is told of a request.
type Check struct {
	Source, Destination netip.AddrPort
	Time                time.Time
	// Target is the path with its query.
	ID, Method, Scheme, Host, Target, Protocol string
	Header                                     *message.Header
	// Size is the body's, or -1. Body may be nil.
	Size int64
	Body []byte
}

// encoded is a message being written.
type encoded []byte

func (e encoded) bytes(number protowire.Number, value []byte) encoded {
	return protowire.AppendBytes(protowire.AppendTag(e, number, protowire.BytesType), value)
}

// text replaces what is not UTF-8, for which a server would refuse the whole message.
func (e encoded) text(number protowire.Number, value string) encoded {
	return protowire.AppendString(protowire.AppendTag(e, number, protowire.BytesType), strings.ToValidUTF8(value, "!"))
}

func (e encoded) number(number protowire.Number, value int64) encoded {
	return protowire.AppendVarint(protowire.AppendTag(e, number, protowire.VarintType), uint64(value))
}

// Frame returns the CheckRequest as the body of a gRPC call.
func (c *Check) Frame() []byte {
	const (
		attributes                   = 1       // of CheckRequest
		source, destination, request = 1, 2, 4 // of AttributeContext
		when, http                   = 1, 2    // of AttributeContext.Request
		seconds, nanos               = 1, 2    // of Timestamp
	)
	timestamp := encoded{}.number(seconds, c.Time.Unix()).number(nanos, int64(c.Time.Nanosecond()))
	context := encoded{}.
		bytes(source, peer(c.Source)).
		bytes(destination, peer(c.Destination)).
		bytes(request, encoded{}.bytes(when, timestamp).bytes(http, c.httpRequest()))
	whole := encoded{}.bytes(attributes, context)
	const uncompressed = 0
	return append(binary.BigEndian.AppendUint32([]byte{uncompressed}, uint32(len(whole))), whole...)
}

func peer(at netip.AddrPort) encoded {
	const address, socketAddress, ip, port = 1, 1, 2, 3
	socket := encoded{}.text(ip, at.Addr().String()).number(port, int64(at.Port()))
	return encoded{}.bytes(address, encoded{}.bytes(socketAddress, socket))
}

func (c *Check) httpRequest() encoded {
	const (
		id, method, headers, path, host, scheme = 1, 2, 3, 4, 5, 6
		size, protocol, body, rawBody           = 9, 10, 11, 12
		key, value                              = 1, 2
	)
	out := encoded{}.text(id, c.ID).text(method, c.Method).text(path, c.Target).text(host, c.Host).text(scheme, c.Scheme)
	out = out.number(size, c.Size).text(protocol, c.Protocol)
	all := c.Header.Map()
	all[":authority"], all[":method"], all[":path"], all[":scheme"] = []string{c.Host}, []string{c.Method}, []string{c.Target}, []string{c.Scheme}
	for name, values := range all {
		separator := ","
		if name == "Cookie" {
			separator = "; "
		}
		out = out.bytes(headers, encoded{}.text(key, strings.ToLower(name)).text(value, strings.Join(values, separator)))
	}
	if utf8.Valid(c.Body) {
		return out.bytes(body, c.Body)
	}
	return out.bytes(rawBody, c.Body)
}
