package filterspec

import (
	"crypto/sha256"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

// AuthService asks a backend whether to admit each request, as the Gateway API's filter ExternalAuth does.
type AuthService struct {
	Backend routing.Backend
	// GRPC speaks Envoy's ext_authz protocol. Otherwise the backend gets the request itself, under PathPrefix.
	GRPC       bool
	PathPrefix string
	// RequestHeaders are those that the backend gets. With none, gRPC sends all and HTTP only Authorization.
	RequestHeaders []string
	// ResponseHeaders of an HTTP answer go into the request. With none, all do.
	ResponseHeaders []string
	// MaxBody, when set, sends the body too. A larger one gets 413.
	MaxBody int
}

// FilterName implements [routing.Filter].
func (*AuthService) FilterName() string { return "auth-service" }

// APIKeys admits the callers who show one of a fixed set of keys.
type APIKeys struct {
	// Clients has each client's name, by the SHA-256 of its key.
	Clients map[[sha256.Size]byte]string
	// QueryParam and ClientHeader may be empty.
	Header, QueryParam, ClientHeader string
}

// FilterName implements [routing.Filter].
func (*APIKeys) FilterName() string { return "api-keys" }

// AccessLog writes a line for each of a route's requests to standard output.
type AccessLog struct {
	// Format is nil for the proxy's own JSON.
	Format routing.Template
}

// FilterName implements [routing.Filter].
func (*AccessLog) FilterName() string { return "access-log" }
