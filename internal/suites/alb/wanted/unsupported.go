package wanted

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	corev1 "k8s.io/api/core/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/reason"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

var (
	// supportedOnServices may be on an Ingress too.
	supportedOnServices = []string{
		annotation.ResourceTags, annotation.TargetType, "target-node-labels", "target-group-attributes", "backend-protocol", "backend-protocol-version",
		"healthcheck-path", "healthcheck-port", "healthcheck-protocol", "healthcheck-interval-seconds", "healthcheck-timeout-seconds",
		"success-codes", "healthy-threshold-count", "unhealthy-threshold-count",
		annotation.AuthType, "auth-idp-cognito", "auth-idp-oidc", "auth-on-unauthenticated-request", "auth-scope", "auth-session-cookie", "auth-session-timeout",
	}
	supported = append([]string{
		annotation.GroupName, "group.order", annotation.Scheme, annotation.AddressType, annotation.BalancerName, annotation.Subnets, annotation.SecurityGroups, annotation.InboundCIDRs, annotation.ManageBackendRules,
		annotation.BalancerAttributes, annotation.ListenPorts, annotation.CertificateARN, annotation.SSLPolicy, annotation.SSLRedirect, annotation.PrefixLists, annotation.MutualTLS, annotation.WebACL, annotation.WebACLName, annotation.ShieldAdvanced,
	}, supportedOnServices...)
)

func isSupported(name string) bool {
	return slices.Contains(supported, name) || strings.HasPrefix(name, "actions.") || strings.HasPrefix(name, annotation.ListenerAttributes)
}

func unsupported(key string) report.Finding {
	finding := report.Refusef(reason.Unsupported, report.AnnotationField(key), "load balancers of class alb do not support this").Fix("remove it")
	if name, ok := cutDomain(key); ok {
		for _, known := range supported {
			if annotation.Prefix+known != key && levenshtein.ComputeDistance(strings.ToLower(name), known) <= maxEdits {
				return finding.Fix("write %s, or remove it", annotation.Prefix+known)
			}
		}
	}
	return finding
}

// Warn reports a finding as a warning, whatever its severity.
func (m *Member) Warn(finding report.Finding) {
	finding.Severity = report.Warning
	m.Findings.Add(finding)
}

// checkUnsupported reports the annotations that nothing reads.
func (m *Member) checkUnsupported() {
	for _, key := range lists.SortedKeys(m.Object.Annotations) {
		value := m.Object.Annotations[key]
		name, near := cutDomain(key)
		ours := key == annotation.Prefix+name
		g := GuardNamed(name)
		isOurGuard := near && g.coverage != 0
		isOthersGuard := othersGuard.MatchString(key)
		changesRouting := strings.HasPrefix(name, "transforms.") || (name == "use-regex-path-match" && value != "false")
		switch {
		case ours && isSupported(name):
		case ours && strings.HasPrefix(name, annotation.ConditionsPrefix):
			m.checkConditionsApply(name)
		case g.switchedOff(value) && (isOurGuard || isOthersGuard):
		case near && g.name == annotation.MutualTLS:
			if ports := mutualTLSPorts(value); ports == nil || len(ports) > 0 {
				m.close(unsupported(key))
				m.unmet = append(m.unmet, unmetGuard{guard: g, ports: ports})
			}
		case isOurGuard:
			m.FailGuard(g, unsupported(key))
		case isOthersGuard:
			m.close(unsupported(key))
		case ours && changesRouting:
			m.Hold(unsupported(key))
		case near:
			m.Warn(unsupported(key))
		}
	}
}

// checkConditionsApply reports conditions for a backend that no path has. With its name misspelt, that backend would be open.
func (m *Member) checkConditionsApply(name string) {
	wanted := strings.TrimPrefix(name, annotation.ConditionsPrefix)
	meant := ""
	for _, rule := range m.Object.Spec.Rules {
		if rule.HTTP == nil {
			continue
		}
		for _, path := range rule.HTTP.Paths {
			service := path.Backend.Service
			if service == nil {
				continue
			} else if service.Name == wanted {
				return
			}
			_, hasOwn := m.Object.Annotations[annotation.Prefix+annotation.ConditionsPrefix+service.Name]
			if !hasOwn && levenshtein.ComputeDistance(strings.ToLower(wanted), service.Name) <= maxEdits {
				meant = service.Name
			}
		}
	}
	finding := report.Refusef(reason.Invalid, annotation.Field(name), "no path has the backend %q", wanted)
	if meant != "" {
		m.close(finding.Fix("write %s, or remove it", annotation.ConditionsPrefix+meant))
	} else {
		m.Warn(finding.Fix("name a path's backend, or remove it"))
	}
}

// checkService is checkUnsupported for a backend. Charts often copy an Ingress's annotations to it, which loses nothing.
func (m *Member) checkService(service *corev1.Service) {
	for _, key := range lists.SortedKeys(service.Annotations) {
		value := service.Annotations[key]
		name, near := cutDomain(key)
		onIngress, alsoThere := m.Object.Annotations[key]
		isCopy := alsoThere && onIngress == value
		isRead := key == annotation.Prefix+name && slices.Contains(supportedOnServices, name)
		if !near || isCopy || isRead {
			continue
		}
		g := GuardNamed(name)
		finding := unsupported(key)
		if key == annotation.Prefix+name && slices.Contains(supported, name) {
			finding = report.Refusef(reason.Unsupported, finding.Field, "this has no effect on a Service").Fix("move it to the Ingress")
		}
		finding.Field = "Service " + service.Name + " " + finding.Field
		if g.coverage != 0 && !g.switchedOff(value) {
			m.close(finding)
		} else {
			m.Warn(finding)
		}
	}
}
