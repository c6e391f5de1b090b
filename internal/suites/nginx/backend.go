package nginx

import (
	"cmp"
	"errors"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/backend"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/draft"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

type backendSettings struct {
	protocol    string
	host        routing.Template
	viaService  bool
	bodyLimit   int64
	buffer      bool
	timeouts    routing.Timeouts
	retry       *routing.Retry
	tries       int
	retryWithin time.Duration

	tlsSecret       types.NamespacedName
	verify, sendSNI bool
	verifyDepth     int
	serverName      string
	versions        []uint16
	ciphers         []uint16

	errorService  string
	errorStatuses []int
	passErrors    bool

	// method replaces the request's.
	method    string
	buffering bool
}

var _ = register(section{Title: "Backends", order: 20, configure: configureBackend, Annotations: []Annotation{
	{Name: "backend-protocol", directs: true, Restricts: true, inCanary: true,
		parse:   into(oneOf("HTTP", "HTTPS", "GRPC", "GRPCS", "AUTO_HTTP", "FCGI"), func(s *settings) *string { return &s.backend.protocol }),
		Meaning: "`HTTP`, `HTTPS`, `GRPC`, `GRPCS`, `AUTO_HTTP` or `FCGI`."},
	{Name: "upstream-vhost", parse: within(template, func(s *settings) *routing.Template { return &s.backend.host }),
		Meaning: "The `Host` that the backend gets."},
	{Name: "service-upstream", global: true, Default: "false", inCanary: true, parse: into(boolean, func(s *settings) *bool { return &s.backend.viaService }),
		Meaning: "Dials the Service's cluster IP, if it has one, in place of its endpoints."},
	{Name: "proxy-body-size", global: true, directs: true, Default: "0", NginxDefault: "1m", Restricts: true, parse: into(size, func(s *settings) *int64 { return &s.backend.bodyLimit }),
		Meaning: "A larger request body gets 413. `0` is no limit."},
	{Name: "proxy-request-buffering", global: true, Default: "off", NginxDefault: "on", parse: into(onOff, func(s *settings) *bool { return &s.backend.buffer }),
		Meaning: "Reads the request's body before the backend is asked. Never for gRPC."},
	{Name: "proxy-connect-timeout", global: true, parse: into(seconds, func(s *settings) *time.Duration { return &s.backend.timeouts.Connect }),
		Meaning: "In whole seconds. Without it, `--backend-connect-timeout`."},
	{Name: "proxy-read-timeout", global: true, parse: into(seconds, func(s *settings) *time.Duration { return &s.backend.timeouts.Read }),
		Meaning: "The backend's longest silence, in seconds. Without it, `--backend-read-timeout`."},
	{Name: "proxy-send-timeout", global: true, parse: into(seconds, func(s *settings) *time.Duration { return &s.backend.timeouts.Write }),
		Meaning: "Likewise for sending. Without it, `--backend-write-timeout`."},
	{Name: "proxy-next-upstream", global: true, NginxDefault: "error timeout", parse: into(retryConditions, func(s *settings) **routing.Retry { return &s.backend.retry }),
		Meaning: "When another endpoint is tried: `error`, `timeout`, `invalid_header`, `http_502` and the like, `non_idempotent`, or `off`. Otherwise, when a dial fails."},
	{Name: "proxy-next-upstream-tries", global: true, Default: "3", parse: into(count, func(s *settings) *int { return &s.backend.tries }),
		Meaning: "Tries in all. `0` is one for each endpoint."},
	{Name: "proxy-next-upstream-timeout", global: true, Default: "0", parse: into(seconds, func(s *settings) *time.Duration { return &s.backend.retryWithin }),
		Meaning: "No new try starts after this many seconds. `0` is no limit."},
	{Name: "proxy-ssl-secret", Restricts: true, inCanary: true, parse: within(objectName, func(s *settings) *types.NamespacedName { return &s.backend.tlsSecret }),
		Meaning: "Secret with `ca.crt`, and a client certificate if it has one. Without it, only the name and SNI count."},
	{Name: "proxy-ssl-verify", Default: "off", Restricts: true, inCanary: true, parse: into(onOff, func(s *settings) *bool { return &s.backend.verify }),
		Meaning: "Verifies the backend's certificate against that `ca.crt`."},
	{Name: "proxy-ssl-verify-depth", Default: "1", Restricts: true, inCanary: true, parse: into(between(0, 100), func(s *settings) *int { return &s.backend.verifyDepth }),
		Meaning: "The most intermediate certificates allowed."},
	{Name: "proxy-ssl-name", Restricts: true, inCanary: true, parse: into(backendName, func(s *settings) *string { return &s.backend.serverName }),
		Meaning: "The name to verify. Without it, `<service>.<namespace>.svc`."},
	{Name: "proxy-ssl-server-name", Default: "off", inCanary: true, parse: into(onOff, func(s *settings) *bool { return &s.backend.sendSNI }),
		Meaning: "Sends that name as SNI."},
	{Name: "proxy-ssl-protocols", Default: "TLSv1.2 TLSv1.3", Restricts: true, inCanary: true, parse: into(tlsVersions, func(s *settings) *[]uint16 { return &s.backend.versions }),
		Meaning: "The lowest and highest of these bound the TLS version."},
	{Name: "proxy-ssl-ciphers", Default: "DEFAULT", Restricts: true, inCanary: true, parse: into(cipherSuites, func(s *settings) *[]uint16 { return &s.backend.ciphers }),
		Meaning: "An OpenSSL cipher list, of which the ECDHE suites with AES or ChaCha20 count."},
	{Name: "default-backend", parse: into(serviceName, func(s *settings) *string { return &s.backend.errorService }),
		Meaning: "A Service, by its first port, that answers when the backend has no endpoints."},
	{Name: "custom-http-errors", global: true, parse: into(listOf(between(300, 599)), func(s *settings) *[]int { return &s.backend.errorStatuses }),
		Meaning: "Statuses for which that Service answers too, or without it `--default-backend-service`."},
	{Name: "disable-proxy-intercept-errors", global: true, Default: "false", parse: into(boolean, func(s *settings) *bool { return &s.backend.passErrors }),
		Meaning: "Limits that to the proxy's own errors."},
	{Name: "proxy-buffering", global: true, Default: "off", parse: into(onOff, func(s *settings) *bool { return &s.backend.buffering }),
		Meaning: "Responses always stream. A snippet's `proxy_cache` needs it `on`, as in nginx."},
	{Name: "enable-access-log", Default: "true", parse: into(boolean, func(s *settings) *bool { return &s.accessLog }),
		Meaning: "`false` keeps the Ingress's requests out of `--access-log`."},
}})

func serviceName(text string) (string, error) {
	if len(validation.IsDNS1123Label(text)) > 0 {
		return "", errors.New("is not the name of a Service in this namespace")
	}
	return text, nil
}

func retryConditions(text string) (*routing.Retry, error) {
	retry := &routing.Retry{}
	for word := range strings.FieldsSeq(cmp.Or(text, "?")) {
		status, err := between(400, 599)(strings.TrimPrefix(word, "http_"))
		switch {
		case word == "error" || word == "invalid_header":
			retry.OnError = true
		case word == "timeout":
			retry.OnTimeout = true
		case word == "non_idempotent":
			retry.NonIdempotent = true
		case word == "off":
			return &routing.Retry{Tries: 1}, nil
		case err == nil && strings.HasPrefix(word, "http_"):
			retry.OnStatus = append(retry.OnStatus, status)
		default:
			return nil, errors.New("is not a list of error, timeout, invalid_header, http_<status>, non_idempotent or off")
		}
	}
	return retry, nil
}

func (s *backendSettings) speaksGRPC() bool { return strings.HasPrefix(s.protocol, "GRPC") }

func (s *backendSettings) retries(nonIdempotent bool) *routing.Retry {
	if s.retry == nil {
		return nil
	}
	retry := *s.retry
	retry.Tries, retry.Within, retry.NonIdempotent = cmp.Or(retry.Tries, s.tries), s.retryWithin, retry.NonIdempotent || nonIdempotent
	return &retry
}

func configureBackend(t *translation, l *location) {
	server, s := l.backend, &l.backend
	if *s = t.backend; s.tlsSecret.Name == "" {
		if !t.has("proxy-ssl-secret") {
			t.ignored("proxy-ssl-secret", "proxy-ssl-verify", "proxy-ssl-verify-depth", "proxy-ssl-protocols", "proxy-ssl-ciphers")
		}
		s.verify = server.verify
		s.serverName, s.sendSNI = cmp.Or(server.serverName, s.serverName), server.sendSNI || s.sendSNI
	}
	if s.retry == nil && (t.has("proxy-next-upstream-tries") || t.has("proxy-next-upstream-timeout")) {
		s.retry = &routing.Retry{OnError: true, OnTimeout: true}
	}
	l.cache.buffering = s.buffering
	if s.errorService != "" || s.errorStatuses != nil {
		l.add(phaseResponse, &filterspec.ErrorPages{
			Statuses: s.errorStatuses, Backend: t.errorBackend(),
			OwnOnly: s.passErrors, ListedOnly: s.errorService == "", FromClient: t.inNginxClass,
		})
		if s.errorStatuses != nil {
			l.errorPages.add(l.block)
		}
	}
}

func (t *translation) errorBackend() routing.Backend {
	if t.backend.errorService == "" {
		return t.in.defaultBackend()
	}
	var findings report.Findings
	resolved := t.in.firstPort(types.NamespacedName{Namespace: t.Namespace, Name: t.backend.errorService}, field("default-backend"), &findings)
	for _, finding := range findings {
		finding.Severity = report.Warning // The routes themselves still work.
		t.Config.Findings.Add(finding)
	}
	return resolved
}

func (in Inputs) firstPort(name types.NamespacedName, field string, findings *report.Findings) routing.Backend {
	ref := backend.Ref{Namespace: name.Namespace, Name: name.Name, Field: field}
	if service, err := in.Services.Get(ref.Namespace, ref.Name); err == nil && len(service.Spec.Ports) > 0 {
		ref.Port = intstr.FromInt32(service.Spec.Ports[0].Port)
	}
	return backend.Resolve(in.Services, ref, findings).Backend
}

// defaultBackend takes what no rule does. The row for the whole cluster reports its faults.
func (in Inputs) defaultBackend() routing.Backend {
	if in.Settings.DefaultBackend.Name == "" {
		return routing.Backend{Weight: 1, FailStatus: http.StatusNotFound}
	}
	return in.firstPort(in.Settings.DefaultBackend, "", &report.Findings{})
}

func (t *translation) applyBackend(rule *draft.Rule, s *backendSettings) {
	if rule.Implicit {
		return
	}
	target := &rule.Backends[0]
	if s.protocol != "" {
		target.Protocol, target.TLS = routing.HTTP1, nil
	}
	if s.speaksGRPC() {
		target.Protocol = routing.HTTP2
	} else if s.protocol == "FCGI" {
		target.Protocol = routing.FastCGI
	}
	security := t.backendTLS(s)
	if strings.HasSuffix(s.protocol, "S") || s.protocol == "AUTO_HTTP" || target.TLS != nil && s.tlsSecret.Name != "" {
		if security.ServerName == ruleHost {
			security.ServerName = strings.TrimPrefix(rule.Host, "*.")
		}
		security.ServerName, security.OnlyForHTTPS = cmp.Or(security.ServerName, dnsName(rule)), s.protocol == "AUTO_HTTP"
		target.TLS = security
	} else if s.tlsSecret.Name != "" {
		t.ignored("backend-protocol HTTPS or GRPCS", "proxy-ssl-secret")
	}
	if s.viaService && rule.Port != nil && rule.Service.Spec.ClusterIP != "" && rule.Service.Spec.ClusterIP != corev1.ClusterIPNone {
		target.Address = backend.HostPort(rule.Service.Spec.ClusterIP, rule.Port.Port)
	}
}

func nginxTime(text string) (time.Duration, error) {
	duration, ok := filterspec.ParseNginxTime(text)
	if !ok {
		return 0, errors.New("is not a time such as 30s")
	}
	return duration, nil
}

var (
	_ = value("client_max_body_size", anyLevel|inAuth, size, func(b *block) *int64 { return &b.backend.bodyLimit })
	_ = value("proxy_request_buffering", anyLevel|inAuth, onOff, func(b *block) *bool { return &b.backend.buffer })
	_ = value("proxy_connect_timeout grpc_connect_timeout fastcgi_connect_timeout", anyLevel|inAuth, nginxTime, func(b *block) *time.Duration { return &b.backend.timeouts.Connect })
	_ = value("proxy_read_timeout grpc_read_timeout fastcgi_read_timeout", anyLevel|inAuth, nginxTime, func(b *block) *time.Duration { return &b.backend.timeouts.Read })
	_ = value("proxy_send_timeout grpc_send_timeout fastcgi_send_timeout", anyLevel|inAuth, nginxTime, func(b *block) *time.Duration { return &b.backend.timeouts.Write })
	_ = value("proxy_next_upstream_tries grpc_next_upstream_tries", anyLevel|inAuth, count, func(b *block) *int { return &b.backend.tries })
	_ = value("proxy_next_upstream_timeout grpc_next_upstream_timeout", anyLevel|inAuth, nginxTime, func(b *block) *time.Duration { return &b.backend.retryWithin })
	_ = declare("proxy_next_upstream grpc_next_upstream", anyLevel|inAuth, 1, many, func(b *block, args []string) (err error) {
		b.backend.retry, err = retryConditions(strings.Join(args, " "))
		return err
	})
)
