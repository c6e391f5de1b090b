package nginx

import (
	"cmp"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/block"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/backend"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/draft"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

func (t *translation) configureBackend(l *location) {
	server := l.Backend
	s := &l.Backend
	*s = t.Backend
	if s.TLSSecret.Name == "" {
		if !t.has("proxy-ssl-secret") {
			t.ignored("proxy-ssl-secret", "proxy-ssl-verify", "proxy-ssl-verify-depth", "proxy-ssl-protocols", "proxy-ssl-ciphers")
		}
		s.Verify = server.Verify
		s.ServerName, s.SendSNI = cmp.Or(server.ServerName, s.ServerName), server.SendSNI || s.SendSNI
	}
	if s.Retry == nil && (t.has("proxy-next-upstream-tries") || t.has("proxy-next-upstream-timeout")) {
		s.Retry = &routing.Retry{OnError: true, OnTimeout: true}
	}
	l.Cache.Buffering = s.Buffering
	if s.ErrorService != "" || s.ErrorStatuses != nil {
		l.Add(block.PhaseResponse, &filterspec.ErrorPages{
			Statuses: s.ErrorStatuses, Backend: t.errorBackend(),
			OwnOnly: s.PassErrors, ListedOnly: s.ErrorService == "", FromClient: t.inNginxClass(),
		})
		if s.ErrorStatuses != nil {
			l.ErrorPages.Add(l.Block)
		}
	}
}

func (t *translation) errorBackend() routing.Backend {
	if t.Backend.ErrorService == "" {
		return t.in.defaultBackend()
	}
	var findings report.Findings
	resolved := t.in.firstPort(types.NamespacedName{Namespace: t.Namespace, Name: t.Backend.ErrorService}, annotation.Field("default-backend"), &findings)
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

func (t *translation) applyBackend(rule *draft.Rule, s *block.Backend) {
	if rule.Implicit {
		return
	}
	target := &rule.Backends[0]
	if t.inNginxClass() {
		target.NginxName = rule.Ref.Namespace + "-" + rule.Ref.Name + "-" + rule.Ref.Port.String()
	}
	if s.Protocol != "" {
		target.Protocol = routing.HTTP1
		target.TLS = nil
	}
	if s.IsGRPC() {
		target.Protocol = routing.HTTP2
	} else if s.Protocol == "FCGI" {
		target.Protocol = routing.FastCGI
	}
	security := t.backendTLS(s)
	protocolHasTLS := s.Protocol == "HTTPS" || s.Protocol == "GRPCS" || s.Protocol == "AUTO_HTTP"
	secretIsForAppProtocol := target.TLS != nil && s.TLSSecret.Name != ""
	if protocolHasTLS || secretIsForAppProtocol {
		if security.ServerName == parse.RuleHost {
			security.ServerName = strings.TrimPrefix(rule.Host, "*.")
		}
		security.ServerName = cmp.Or(security.ServerName, dnsName(rule))
		security.OnlyForHTTPS = s.Protocol == "AUTO_HTTP"
		target.TLS = security
	} else if s.TLSSecret.Name != "" {
		t.ignored("backend-protocol HTTPS or GRPCS", "proxy-ssl-secret")
	}
	if s.ViaService && rule.Port != nil && hasClusterIP(rule.Service) {
		target.Address = backend.HostPort(rule.Service.Spec.ClusterIP, rule.Port.Port)
	}
}

func hasClusterIP(service *corev1.Service) bool {
	return service.Spec.ClusterIP != "" && service.Spec.ClusterIP != corev1.ClusterIPNone
}
