package filterspec

import (
	"regexp"
	"strings"
)

// CORS answers preflights and adds the headers that browsers ask for, as the Gateway API specifies.
// A "*" is answered with the request's own origin, method or headers, since browsers refuse it beside credentials.
type CORS struct {
	AnyOrigin bool
	// Origins each match a whole Origin header, which is then echoed.
	Origins []*regexp.Regexp
	// The lists are ready to send.
	Methods string
	Headers string
	Expose  string
	// MaxAge is in seconds; negative leaves the header out.
	MaxAge      int
	Credentials bool
}

// NginxCORS takes every OPTIONS request from an allowed origin for a preflight, and puts a preflight's headers on every response.
type NginxCORS struct{ CORS }

// KongCORS ignores an origin's default port, and sends its lists whatever the origin. Without Headers, it allows those that a preflight asks for.
type KongCORS struct {
	CORS
	// OriginHosts each match the host of an Origin header, whatever its scheme and port.
	OriginHosts []*regexp.Regexp
	// FixedOrigin is sent whatever the request's origin.
	FixedOrigin string
	// NoPreflightCache sends -1 as the maximum age.
	NoPreflightCache bool
	// NeedsOrigin leaves the response to a request without an Origin alone.
	NeedsOrigin bool
	// PassPreflights leaves preflights to the backend.
	PassPreflights bool
	// PrivateNetwork grants a preflight's request for access to a private network.
	PrivateNetwork bool
}

// WithoutDefaultPort drops an origin's port if it is its scheme's own.
func WithoutDefaultPort(origin string) string {
	if strings.HasPrefix(origin, "https://") {
		return strings.TrimSuffix(origin, ":443")
	}
	return strings.TrimSuffix(origin, ":80")
}

// FilterName implements [Filter].
func (*CORS) FilterName() string { return "cors" }
