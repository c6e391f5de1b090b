package routing

import (
	"github.com/signalbox-dev/signalbox/internal/routing/seclang"
)

// ModSecurity inspects requests and responses.
type ModSecurity struct {
	Rules *seclang.RuleSet
	// TransactionID names a request in the log. It may be nil.
	TransactionID Template
}

// FilterName implements [Filter].
func (*ModSecurity) FilterName() string { return "modsecurity" }

// DigestAuth answers 401 without proof of a known user's password, as in RFC 2617.
type DigestAuth struct {
	Realm string
	// Hashes maps users to the MD5 of user:realm:password.
	Hashes map[string]string
}

// FilterName implements [Filter].
func (*DigestAuth) FilterName() string { return "digest-auth" }

// FastCGIParams are sent to a backend that speaks [FastCGI], beside the request's headers.
type FastCGIParams struct {
	Params map[string]Template
	// ForDirectory replaces some of them when the path ends in a slash.
	ForDirectory map[string]Template
}

// FilterName implements [Filter].
func (*FastCGIParams) FilterName() string { return "fastcgi-params" }
