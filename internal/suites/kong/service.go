package kong

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/backend"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Kong's defaults for a Service.
const (
	standardTimeout = time.Minute
	standardRetries = 5
)

// serviceSettings are what a Service's annotations say of every route to it.
type serviceSettings struct {
	service *corev1.Service
	closed  string
	tags    []string
	plugins []routing.Plugin

	// protocol is empty if the Service names none.
	protocol   string
	grpc       bool
	tls        *routing.BackendTLS
	path       string
	hostHeader string
	byName     bool
	timeouts   routing.Timeouts
	retries    *int

	balancing *routing.Balancing
	upstream  json.RawMessage
}

func serviceAnnotationsOf(service *corev1.Service, findings *report.Findings) *annotations {
	return &annotations{
		owner:  report.ID{Kind: "Service", Namespace: service.Namespace, Name: service.Name},
		values: service.Annotations, foreign: true, findings: findings,
	}
}

// readService gives only the dialect's defaults for a nil Service.
func (in AnnotationInputs) readService(service *corev1.Service, native, stream bool, findings *report.Findings) *serviceSettings {
	s := &serviceSettings{service: service}
	if native {
		s.timeouts = routing.Timeouts{Connect: standardTimeout, Read: standardTimeout, Write: standardTimeout}
		s.retries = new(standardRetries)
	}
	if service == nil {
		return s
	}
	s.byName = native && strings.EqualFold(service.Annotations[serviceUpstream], "true")
	if !hasAnnotations(service.Annotations) {
		return s
	}
	a := serviceAnnotationsOf(service, findings)
	a.checkNames(serviceAnnotations)
	upstream := in.readUpstream(a, in.inheritProxy(a))
	s.tags = a.tags()
	s.plugins = in.Plugins.working(a)
	s.readProtocol(a, stream)
	s.tls = in.readTLS(a, slices.Contains([]string{"https", "grpcs", "tls"}, s.protocol))
	s.readLimits(a)
	s.readPath(a)

	if host := cmp.Or(a.get("host-header"), upstream.HostHeader); !httpguts.ValidHostHeader(host) {
		a.ignore("host-header", host, "a host name")
		upstream.HostHeader = ""
	} else {
		s.hostHeader = host
		upstream.HostHeader = host
	}
	if upstream != (kongUpstream{}) {
		s.balancing = upstream.balancing(a)
		s.upstream, _ = json.Marshal(upstream) // Its fields are all plain data.
	}
	s.closed = a.closed
	return s
}

func (s *serviceSettings) readProtocol(a *annotations, stream bool) {
	protocol := strings.ToLower(a.get("protocol"))
	switch protocol {
	case "":
	case "http", "https", "grpc", "grpcs", "ws", "wss":
		// A stream carries whatever its client speaks, so a Service can serve an Ingress too.
		if !stream {
			s.protocol = plainProtocols[protocol]
		}
	case "tcp", "tls", "udp":
		s.protocol = protocol
		if !stream {
			a.refuse("protocol", protocol, "http, https, grpc or grpcs behind an Ingress")
		}
	default:
		a.refuse("protocol", protocol, "http, https, grpc, grpcs, tcp or tls")
	}
	s.grpc = strings.HasPrefix(s.protocol, "grpc")
}

func (s *serviceSettings) readLimits(a *annotations) {
	timeout := func(name string, into *time.Duration) {
		if milliseconds := a.number(name, 1, math.MaxInt32-1); milliseconds != nil {
			*into = time.Duration(*milliseconds) * time.Millisecond
		}
	}
	timeout("connect-timeout", &s.timeouts.Connect)
	timeout("read-timeout", &s.timeouts.Read)
	timeout("write-timeout", &s.timeouts.Write)
	s.retries = cmp.Or(a.number("retries", 0, math.MaxInt16), s.retries)
}

func (s *serviceSettings) readPath(a *annotations) {
	path := a.get("path")
	if path == "" || path == "/" || s.grpc {
		return
	}
	if _, raw, err := routing.CleanPath(path); err != nil || raw != path || strings.Contains(path, "//") {
		// Without it, requests would reach the rest of the backend.
		a.refuse("path", path, "a path that starts with /, without a query, a dot segment or a doubled slash")
		return
	}
	s.path = path
}

// apply sets the limits of a policy that is the route's own.
func (s *serviceSettings) apply(policy *routing.Policy) {
	own := &policy.Timeouts
	limits := [...]struct {
		into *time.Duration
		from time.Duration
	}{{&own.Connect, s.timeouts.Connect}, {&own.Read, s.timeouts.Read}, {&own.Write, s.timeouts.Write}}
	// A mere default does not replace what the route has asked for in other words.
	for _, limit := range limits {
		if *limit.into == 0 || limit.from != 0 && (limit.from != standardTimeout || policy.Dialect != routing.Kong) {
			*limit.into = limit.from
		}
	}
	if s.retries != nil && (policy.Retry == nil || *s.retries != standardRetries || policy.Dialect != routing.Kong) {
		policy.Retry = &routing.Retry{Tries: *s.retries + 1, OnError: true, OnTimeout: true}
	}
}

// backend returns b as the Service asks to be spoken to. host is the Host that it will be sent, if that is fixed.
func (s *serviceSettings) backend(b routing.Backend, ref backend.Ref, host string) routing.Backend {
	service := s.service
	port := ref.Port.String()
	b.Kong = &routing.KongService{
		Name:     service.Namespace + "." + service.Name + "." + port,
		Upstream: service.Name + "." + service.Namespace + "." + port + ".svc",
		Source:   describe("", "v1", "Service", service), Tags: s.tags, Balancing: s.upstream, Retries: s.retries,
	}
	if ref.UDP {
		b.Kong.Name += ".udp"
	}
	b.Plugins, b.Balancing = s.plugins, cmp.Or(s.balancing, b.Balancing)
	ownName := cmp.Or(strings.TrimSuffix(service.Spec.ExternalName, "."), service.Name+"."+service.Namespace+".svc")
	if s.byName && b.Address == "" && b.FailStatus == 0 {
		b.Address = backend.HostPort(ownName, b.Service.Port)
	}
	if s.protocol == "" {
		return b
	}
	b.Protocol = routing.HTTP1
	if s.grpc {
		b.Protocol = routing.HTTP2
	}
	if s.tls != nil {
		host, _ = routing.SplitHost(host)
		if host == "" || host[0] == '*' {
			host = ownName
		}
		b.TLS = ptr.To(*s.tls)
		b.Kong.OwnTLS = true
		b.TLS.ServerName = host
		b.TLS.SendSNI = true
	}
	return b
}
