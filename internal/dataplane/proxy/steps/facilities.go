package steps

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend/upstream"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/export"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// Unexpected answers, and logs, a failure of a server that a step depends on.
func (s *Services) Unexpected(x *exchange.Exchange, what string, err error) *message.Response {
	s.DependencyFailed(x, what, err)
	return answer.Message(x, http.StatusInternalServerError, "An unexpected error occurred")
}

// DependencyFailed notes and logs that a request fails with a server that a step depends on.
func (s *Services) DependencyFailed(x *exchange.Exchange, what string, err error) {
	if x.Context.Err() != nil {
		x.NoteCause(exchange.ClientLeft)
		return
	}
	x.NoteCause(exchange.DependencyFailed)
	s.Backends.LogDependencyFailure(x, what, err)
}

// Facilities are what the administrator provides for limits and for Kong's plugins.
type Facilities struct {
	// LimitStore is nil if replicas share no store. LimitStoreErrors counts the failures of any store.
	LimitStore       *filterspec.Redis
	LimitStoreErrors prometheus.Counter
	Queues           *export.Queues
	Stdout, Stderr   io.Writer
	// Syslog is nil if no server has been named.
	Syslog *url.URL
	// Offline is true in `signalbox check`, where the proxy's environment is not at hand.
	Offline bool
}

// UnverifiedTLS is the default of Kong's plugins.
var UnverifiedTLS = upstream.NewTLS(&routing.BackendTLS{SendSNI: true})

// ClientTLS verifies by the authorities of the system and of --auth-ca-file.
func (s *Services) ClientTLS(verify bool) *upstream.TLS {
	if verify {
		return s.AuthTLS.Verifying()
	}
	return UnverifiedTLS
}

// Dialer returns a way to connect to an address, with TLS unless secure is nil. Only the administrator's addresses skip the guard.
func (s *Services) Dialer(network, address string, secure *upstream.TLS, administrators bool) func(context.Context) (net.Conn, error) {
	return func(ctx context.Context) (conn net.Conn, err error) {
		if administrators {
			conn, err = s.Backends.Dialer().DialUnguarded(ctx, network, address)
		} else {
			conn, err = s.Backends.Dialer().Dial(ctx, network, address, 0)
		}
		if err != nil || secure == nil {
			return conn, err
		}
		host, _, _ := net.SplitHostPort(address)
		secured := tls.Client(conn, secure.Config(host))
		if err := secured.HandshakeContext(ctx); err != nil {
			_ = conn.Close()
			return nil, err
		}
		return secured, nil
	}
}

// Tracer is how an administrator has requests traced, under OpenTelemetry's own names. As a filter, it
// traces every request whose route has no say of its own.
type Tracer struct {
	Collector export.OTLPCollector
	Limits    filterspec.QueueLimits
	Resource  map[string]string
	Sampler   filterspec.Sampler
	Formats   []filterspec.TraceFormat
}

// FilterName implements [routing.Filter].
func (*Tracer) FilterName() string { return "tracer" }
