package proxy

import (
	"bytes"
	"context"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend/upstream"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Options configures a Proxy. A limit or time-out that is zero has the default of its flag.
type Options struct {
	// An address that is empty or "0" is off.
	HTTPAddress, HTTPSAddress, ClusterLocalAddress string
	// HTTP3 also serves HTTPSAddress over QUIC.
	HTTP3 bool
	// ListenerHost is where the ports of routing.Listeners bind. Empty is every interface.
	ListenerHost string
	// Dial is called with an IP and port that have passed the address guard. Nil is a net.Dialer.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Resolve is nil for the system's resolver.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	// HasRoutes is false until the table has the cluster's first list. Connections are closed until then. It may be nil.
	HasRoutes func() bool
	// Reconsider is told of objects whose Outcome changed between commits, as when
	// a busy port comes free. It is never called on the Model's goroutine, and must not block for long.
	Reconsider func(ids ...report.ID)
	// AccessLog gets one JSON line for each request and stream. It may be nil.
	AccessLog io.Writer
	// Metrics may be nil.
	Metrics prometheus.Registerer
	Log     logr.Logger
	// NginxMetrics says which Ingresses are also counted under ingress-nginx's names. Namespace is the proxy's own, for their labels.
	NginxMetrics NginxMetrics
	Namespace    string

	Facilities

	// Filters see every well-formed request, before its route's own steps do.
	Filters []routing.Filter
	// TrustedPeers have their forwarded headers believed.
	TrustedPeers []netip.Prefix
	// ProxyProtocolPeers must start each connection with a PROXY protocol header.
	ProxyProtocolPeers []netip.Prefix
	// UnmatchedDialect words the errors of requests that reach no route.
	UnmatchedDialect routing.Dialect
	// RealIPHeader is where trusted peers name the client. Empty follows the route's dialect.
	RealIPHeader string
	// AuthCAFile holds authorities that vouch for external authentication servers, beside the system's.
	AuthCAFile string
	// SkipAuthTLSVerify trusts any certificate of such a server.
	SkipAuthTLSVerify bool

	// MemoryLimit is what the process must stay below. Zero is none.
	MemoryLimit Size
	// MemoryInUse measures the process, after collecting its garbage if asked to. Nil asks the Go runtime.
	MemoryInUse func(collect bool) int64

	MaxBufferMemory, MaxBufferDisk Size

	MaxRequestLineBytes       int
	MaxHeaderBytes            int
	MaxClientConnections      int
	MaxIdleBackendConnections int
	MaxRouteMetrics           int

	ClientHeaderTimeout   time.Duration
	ClientBodyTimeout     time.Duration
	ClientWriteTimeout    time.Duration
	ClientIdleTimeout     time.Duration
	BackendConnectTimeout time.Duration
	BackendReadTimeout    time.Duration
	BackendWriteTimeout   time.Duration
	BackendIdleTimeout    time.Duration
	StreamIdleTimeout     time.Duration
}

type setting[T int | Size | time.Duration] struct {
	value    *T
	flag     string
	standard T
	usage    string
}

func (o *Options) limits() []setting[int] {
	return []setting[int]{
		{&o.MaxRequestLineBytes, "max-request-line-bytes", 8 << 10, "Longest request line; more gets 414."},
		{&o.MaxHeaderBytes, "max-header-bytes", 64 << 10, "Largest request line and headers; more gets 431."},
		{&o.MaxClientConnections, "max-client-connections", 100_000, "Open TCP and QUIC connections of clients; further ones are closed at once."},
		{&o.MaxIdleBackendConnections, "max-idle-backend-connections", 256, "Unused connections kept for each endpoint. Further ones close after a second or two."},
		{&o.MaxRouteMetrics, "max-route-metrics", 1000, "Routes, and backends, that get request metrics of their own; the rest share one series."},
	}
}

func (o *Options) sizes() []setting[Size] {
	return []setting[Size]{
		{&o.MaxBufferMemory, "max-buffer-memory", 64 << 20, "Memory for the buffered bodies of all requests together."},
		{&o.MaxBufferDisk, "max-buffer-disk", 1 << 30, "Temporary files for the buffered bodies of all requests together."},
		{&o.MemoryLimit, "memory-limit", 0, "Memory that the process stays below by closing connections. The default is its container's limit."},
	}
}

func (o *Options) timeouts() []setting[time.Duration] {
	return []setting[time.Duration]{
		{&o.ClientHeaderTimeout, "client-header-timeout", 10 * time.Second, "Time for a client to finish a handshake or a request's headers."},
		{&o.ClientBodyTimeout, "client-body-timeout", time.Minute, "Longest silence in a request's body."},
		{&o.ClientWriteTimeout, "client-write-timeout", time.Minute, "Longest time that a client may leave a response unread."},
		{&o.ClientIdleTimeout, "client-idle-timeout", 75 * time.Second, "How long a client's unused connection stays open."},
		{&o.BackendConnectTimeout, "backend-connect-timeout", 5 * time.Second, "Time to connect to an endpoint, unless the route sets its own."},
		{&o.BackendReadTimeout, "backend-read-timeout", time.Minute, "Longest silence of a backend, unless the route sets its own."},
		{&o.BackendWriteTimeout, "backend-write-timeout", time.Minute, "Longest time that a backend may leave a request unread, unless the route sets its own."},
		{&o.BackendIdleTimeout, "backend-idle-timeout", time.Minute, "How long an unused connection to an endpoint stays open."},
		{&o.StreamIdleTimeout, "stream-idle-timeout", time.Hour, "Longest silence of a WebSocket or TCP stream, unless the route sets a read time-out."},
	}
}

// BindFlags adds the proxy's flags, and sets o to their defaults.
func (o *Options) BindFlags(fs *pflag.FlagSet) {
	fs.StringVar(&o.HTTPAddress, "http-address", ":8000", "Address for HTTP traffic; 0 turns it off.")
	fs.StringVar(&o.HTTPSAddress, "https-address", ":8443", "Address for HTTPS traffic; 0 turns it off.")
	fs.BoolVar(&o.HTTP3, "http3", false, "Also serve HTTP/3, on the UDP port of --https-address.")
	fs.StringVar(&o.ClusterLocalAddress, "cluster-local-address", ":8001", "Address for cluster-local hosts; 0 turns it off.")
	fs.StringVar(&o.ListenerHost, "listener-host", "", "IP address on which the ports of Gateways, TCPIngresses and UDPIngresses open; empty is all.")
	fs.Var((*prefixFlag)(&o.TrustedPeers), "trusted-peers", "Addresses or CIDRs, comma-separated, whose forwarded headers are believed.")
	fs.Var((*prefixFlag)(&o.ProxyProtocolPeers), "proxy-protocol-peers", "Addresses or CIDRs, comma-separated, that must send a PROXY protocol header.")
	fs.Var((*dialectFlag)(&o.UnmatchedDialect), "unmatched-dialect", "Whose error pages answer requests that reach no route: standard, nginx or kong.")
	fs.StringVar(&o.RealIPHeader, "real-ip-header", "", "Header in which trusted peers name the client. The default is X-Real-IP in Kong's class, and X-Forwarded-For in others.")
	fs.StringVar(&o.AuthCAFile, "auth-ca-file", "", "PEM file of the authorities that vouch for https auth URLs, beside the system's.")
	fs.VarPF((*negatedFlag)(&o.SkipAuthTLSVerify), "verify-auth-tls", "", "Verify the certificates of https auth URLs.").NoOptDefVal = "true"
	o.bindFacilities(fs)
	fs.Var(&o.NginxMetrics, "nginx-metrics", "Ingresses that also get ingress-nginx's request metrics: nginx, for those of its classes; all; or none.")
	for _, s := range o.sizes() {
		*s.value = s.standard
		fs.Var(s.value, s.flag, s.usage)
	}
	for _, s := range o.limits() {
		fs.IntVar(s.value, s.flag, s.standard, s.usage)
	}
	for _, s := range o.timeouts() {
		fs.DurationVar(s.value, s.flag, s.standard, s.usage)
	}
}

func applyDefaults[T int | Size | time.Duration](settings []setting[T]) error {
	for _, s := range settings {
		if *s.value < 0 {
			return fmt.Errorf("--%s is %v, but must be positive", s.flag, *s.value)
		}
		if *s.value == 0 {
			*s.value = s.standard
		}
	}
	return nil
}

func (o *Options) authTLS() (*upstream.TLS, error) {
	settings := &routing.BackendTLS{SendSNI: true, Verify: !o.SkipAuthTLSVerify}
	if o.AuthCAFile != "" {
		text, err := os.ReadFile(o.AuthCAFile)
		if err != nil {
			return nil, fmt.Errorf("--auth-ca-file: %w", err)
		}
		pool, err := x509.SystemCertPool()
		if err != nil {
			return nil, fmt.Errorf("--auth-ca-file: reading the system's authorities: %w", err)
		}
		if !pool.AppendCertsFromPEM(bytes.TrimPrefix(text, []byte("\ufeff"))) {
			return nil, fmt.Errorf("--auth-ca-file: %s holds no PEM certificate; it needs a -----BEGIN CERTIFICATE----- block", o.AuthCAFile)
		}
		settings.Roots = &routing.Authorities{Digest: "auth-ca-file", Pool: pool}
	}
	return upstream.NewTLS(settings), nil
}

// requestMemory is the size of the budget for open requests.
func (o *Options) requestMemory() int64 {
	const withoutLimit = 4 << 30
	if o.MemoryLimit == 0 {
		return withoutLimit
	}
	return int64(o.MemoryLimit) / 3
}
