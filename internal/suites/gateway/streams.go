package gateway

import (
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
)

// TLS translates a TLSRoute.
func TLS[P Plugins](route *gatewayv1.TLSRoute, in RouteInputs[P]) *Route {
	return translate(layout.TLSRoute, &route.ObjectMeta, route.Spec.ParentRefs, route.Spec.Hostnames, len(route.Spec.Rules), in, streams(route.Spec.Rules))
}

// TCP translates a TCPRoute.
func TCP[P Plugins](route *gatewayv1.TCPRoute, in RouteInputs[P]) *Route {
	return translate(layout.TCPRoute, &route.ObjectMeta, route.Spec.ParentRefs, nil, len(route.Spec.Rules), in, streams(route.Spec.Rules))
}

// UDP translates a UDPRoute.
func UDP[P Plugins](route *gatewayv1.UDPRoute, in RouteInputs[P]) *Route {
	return translate(layout.UDPRoute, &route.ObjectMeta, route.Spec.ParentRefs, nil, len(route.Spec.Rules), in, streams(route.Spec.Rules))
}

func streams[R gatewayv1.TLSRouteRule | gatewayv1.TCPRouteRule | gatewayv1.UDPRouteRule](rules []R) fill {
	return func(t *translation, placements []*placement) {
		for i, generic := range rules {
			field, rule := indexed("spec.rules", i), gatewayv1.TCPRouteRule(generic)
			if len(placements) == 0 {
				t.streamBackends(rule.BackendRefs, field, false)
			}
			ofRoute := t.policiesOfRule(t.key, string(ptr.Deref(rule.Name, "")))
			for _, p := range placements {
				stream := routing.Stream{Scope: p.scope, Field: field, Terminate: p.terminates, Backends: t.streamBackends(rule.BackendRefs, field, p.terminates), Plugins: t.plugins}
				t.applyToStream(&stream, p, ofRoute)
				for _, stream.Host = range p.hosts {
					t.Streams = append(t.Streams, stream)
				}
			}
		}
	}
}

func (t *translation) streamBackends(refs []gatewayv1.BackendRef, field string, terminated bool) []routing.Backend {
	backends := make([]routing.Backend, len(refs))
	for i := range refs {
		backends[i] = t.backend(&refs[i], indexed(field+".backendRefs", i), !terminated)
	}
	return backends
}
