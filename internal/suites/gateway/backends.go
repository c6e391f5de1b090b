package gateway

import (
	"net/http"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/backend"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// failure is the answer of an invalid rule or backend. gRPC clients read 503 as UNAVAILABLE, and an Ingress gives it too.
func (t *translation) failure() int {
	if t.key.Kind == layout.GRPCRoute || t.compatibility.Enabled {
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

// backend follows a backendRef. opaque is true if the proxy passes bytes on
// unread, so that a BackendTLSPolicy does not apply.
func (t *translation) backend(spec *gatewayv1.BackendRef, field string, opaque bool) routing.Backend {
	resolved := t.resolve(&spec.BackendObjectReference, field, opaque)
	resolved.Backend.Weight = max(0, ptr.Deref(spec.Weight, 1))
	if resolved.Port != nil && len(resolved.Service.Annotations) > 0 {
		var findings report.Findings
		resolved.Backend.Plugins = t.in.Plugins.OfService(resolved.Service, &findings)
		t.notePlugins(resolved.Backend.Plugins, findings)
	}
	return resolved.Backend
}

func (t *translation) resolve(spec *gatewayv1.BackendObjectReference, field string, opaque bool) backend.Resolved {
	broken := func(f *fault) backend.Resolved {
		t.reportUnresolved(f)
		return backend.Resolved{Backend: routing.Backend{Weight: 1, FailStatus: t.failure()}}
	}
	ref := refer(t.key, field, ptr.Deref(spec.Group, ""), ptr.Deref(spec.Kind, serviceKind), spec.Namespace, spec.Name)
	if !ref.is(serviceKind) {
		return broken(layout.Faultf(gatewayv1.RouteReasonInvalidKind, field, "the kind %s cannot be a backend, so its requests fail", ref.kindName()).Fix("name a Service"))
	}
	if denied := t.in.References.forbidden(ref); denied != nil {
		return broken(denied)
	}
	if spec.Port == nil {
		return broken(layout.Faultf(gatewayv1.RouteReasonBackendNotFound, field, "no port of Service %s is named, so its requests fail", ref.NamespacedName).Fix("add a port"))
	}

	var (
		policies []*gatewayv1.BackendTLSPolicy
		unknown  error
	)
	if !opaque {
		policies, unknown = t.in.Policies.Find(policiesOfService, ref.Namespace, ref.Name)
		if len(policies) > 0 && t.gateway.Name != "" {
			t.Marks = append(t.Marks, usedBy(ref.NamespacedName, t.gateway))
		}
	}
	var findings report.Findings
	resolved := backend.Resolve(t.in.Services, backend.Ref{
		Namespace: ref.Namespace, Name: ref.Name, Port: intstr.FromInt32(*spec.Port), UDP: t.key.Kind == layout.UDPRoute, Field: field,
	}, &findings)
	if resolved.Port == nil {
		t.reportUnresolved(&fault{Reason: string(gatewayv1.RouteReasonBackendNotFound), Finding: findings[0]})
		resolved.Backend.FailStatus = t.failure()
		return resolved
	}
	// ingress-nginx and Kong ignore appProtocol, so their users' Services may have it wrong.
	if (t.key.Kind == layout.HTTPRoute || t.key.Kind == layout.GRPCRoute) && t.compatibility.Dialect == routing.Standard {
		resolved.FollowAppProtocol()
	}
	if t.key.Kind == layout.GRPCRoute {
		resolved.Backend.Protocol = routing.HTTP2
	}
	if unknown != nil {
		t.close(&resolved.Backend, field, "its BackendTLSPolicies "+unknown.Error(), "check the controller's role and log")
	} else if policy := policyFor(policies, ref.Name, resolved.Port.Name); policy != nil {
		t.secure(&resolved.Backend, policy, field)
		t.noteBackendPolicy("BackendTLSPolicy", policy)
	}
	if t.key.Kind == layout.HTTPRoute || t.key.Kind == layout.GRPCRoute {
		t.applyTrafficPolicy(&resolved.Backend)
	}
	return resolved
}

// secure applies the policy to the backend. If it cannot be applied, the backend gets no request.
func (t *translation) secure(b *routing.Backend, policy *gatewayv1.BackendTLSPolicy, field string) {
	settings := t.in.References.sharedTLS(t.in.Parents.Memo, t.in.Policies, policy)
	if settings == nil {
		t.close(b, field, "BackendTLSPolicy "+policy.Namespace+"/"+policy.Name+" is not accepted", "see its status")
		return
	}
	b.TLS = settings
	gateway, err := t.in.Parents.Gateways.Get(t.gateway.Namespace, t.gateway.Name)
	if err != nil {
		return // The route is attached to none.
	}
	if pair, broken := t.in.References.clientCertificate(gateway); broken != nil {
		t.close(b, field, "the client certificate of "+gatewayKey(gateway).String()+" cannot be used", "see its status")
	} else if pair != nil {
		b.TLS = new(*settings)
		b.TLS.Client = pair
	}
}

func (t *translation) close(b *routing.Backend, field, cause, remedy string) {
	b.FailStatus = http.StatusServiceUnavailable
	t.Findings.Add(report.Refusef(ReasonBackendTLS, field, "requests for %s fail, because %s", b.Service, cause).Fix("%s", remedy))
}
